# The referee has stopped a car.
builtin_interfaces/Time stamp
string car  # as in its topics
string kind  # crashed, off_track, immobilized or reversed
uint32 lap  # from 1
float64 x  # where it happened, on the map
float64 y
float64 penalty_seconds
bool retired  # it had no resets left, so its race is over
