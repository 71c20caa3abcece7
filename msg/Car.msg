uint8 version 5  # of model_metadata.json, which chooses the car's generation
string[] sensors  # camera, stereo, pooled_camera, pooled_stereo, colour, colour_stereo, lidar
string colour "Red"
