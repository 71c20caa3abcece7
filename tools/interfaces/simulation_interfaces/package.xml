<?xml version="1.0"?>
<package format="3">
  <name>simulation_interfaces</name>
  <version>0.1.0</version>
  <description>The types of simulation_interfaces that racecar_rl uses, for machines without the real package.</description>
  <maintainer email="maintainers@users.noreply.racecarrl.example">Racecarrl maintainers</maintainer>
  <license>Apache-2.0</license>

  <buildtool_depend>ament_cmake</buildtool_depend>
  <buildtool_depend>rosidl_default_generators</buildtool_depend>
  <depend>geometry_msgs</depend>
  <depend>std_msgs</depend>
  <exec_depend>rosidl_default_runtime</exec_depend>

  <member_of_group>rosidl_interface_packages</member_of_group>

  <export>
    <build_type>ament_cmake</build_type>
  </export>
</package>
