# One car's race so far.
string car  # as in its topics
string name  # as in the result and the videos
uint32 position  # from 1; cars that have done equally well share one
uint32 laps  # completed
float64 progress  # through the lap under way, in percent
float64 seconds  # with the penalties; it stops when the car is done
float64 best_lap_seconds  # NaN before a lap is complete
float64 penalty_seconds
uint32 incidents
bool done
