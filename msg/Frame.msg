# One step of a race, as the recorder needs it.

# For each car: x, y, yaw, speed, steering, lap, progress, time, best lap, resets, position, penalty left, status.
float64[] cars
float64[] objects  # for each: x, y, yaw
Array[] driver_views  # for each car, the bytes of a PNG of what its camera saw
bool cut  # a new trial starts here
