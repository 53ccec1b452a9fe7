"""Reading a URDF and its meshes into a `physics.description.Description`, and copying them."""
