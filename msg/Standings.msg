# The race so far.
uint8 WAITING=0  # on the grid, until every car has a driver
uint8 RACING=1
uint8 FINISHED=2

builtin_interfaces/Time stamp
uint8 state
uint32 laps  # the length of the race
Standing[] cars  # the leader first
