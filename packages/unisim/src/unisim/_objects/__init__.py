"""Free rigid objects: bare meshes as bodies, their size, grasp and rest sites, and mesh import."""

import unisim._engine  # noqa: F401
