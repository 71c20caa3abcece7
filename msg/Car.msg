string model  # deepracer, deepracer-v1 to deepracer-v6, or the constants of a car.yaml as kart(grip=5.0; delay=2)
uint8 version 5  # without a model: the version of model_metadata.json whose older car this is
string[] sensors  # camera, stereo, pooled_camera, pooled_stereo, colour, colour_stereo, lidar
string colour "Red"
