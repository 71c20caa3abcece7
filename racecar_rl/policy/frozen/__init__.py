"""DeepRacer's model.pb, a frozen TensorFlow graph: written, run and read without TensorFlow."""
