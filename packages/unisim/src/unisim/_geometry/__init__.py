"""Works on shapes: repair, fitted capsules, grasp sites and poses of rest."""

import unisim._engine  # noqa: F401
