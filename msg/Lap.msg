# A car has finished a lap, or its race has ended within one.
builtin_interfaces/Time stamp
string car  # as in its topics
uint32 lap  # from 1
bool complete
float64 progress  # in percent
float64 seconds  # with the penalties
float64 penalty_seconds
uint32 incidents
