"""The rules of a race, its objects and rewards, and the batched environment that applies them."""
