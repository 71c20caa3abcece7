<?xml version="1.0" encoding="UTF-8"?>
<!-- A frame is larger than Fast DDS's shared memory, so a busy machine loses pieces of it. A reader asks for
     them again when it hears a heartbeat, which by default takes up to 3 s. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <data_writer profile_name="racecar_rl" is_default_profile="true">
    <historyMemoryPolicy>PREALLOCATED_WITH_REALLOC</historyMemoryPolicy>
    <times>
      <heartbeatPeriod><sec>0</sec><nanosec>50000000</nanosec></heartbeatPeriod>
    </times>
  </data_writer>
</profiles>
