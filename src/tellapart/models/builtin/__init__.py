"""The models that come with tellapart, written as a user would write them."""
