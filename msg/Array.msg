# A NumPy array of plain numbers, in C order.
string name
string dtype  # such as "|u1" or "<f4"
uint32[] shape
uint8[] data
