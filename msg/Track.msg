string name
float64[] rows  # six for each waypoint, in metres: centre x, y, inner border x, y, outer border x, y
string look  # the world of DeepRacer's whose colours it has, if any
