"""A small, engine-neutral contract for batched physics.

Describe a scene as a `ScenePlan`, and `create_backend` returns a `SimBackend` that simulates it.
Everything here is plain data or an interface: importing this package loads no engine.
"""

from unisim.backend import BackendInfo, Constant, Frame, Rays, Reading, SimBackend
from unisim.capabilities import DomainRandomizationCapabilities
from unisim.display import Camera, Controls, Marker, Picture, Slider
from unisim.errors import (
    OutOfRoomError,
    PlanError,
    RenderError,
    ScaleError,
    SimError,
    SourceError,
    closest,
)
from unisim.layout import Actuator, EntityLayout, Joint, Layout, Linkage, Part, match_names
from unisim.parts import JointPlan, PartPlan, SitePlan
from unisim.plan import (
    ActuatorPlan,
    EntityPlan,
    FixedVariantPlan,
    GroundPlan,
    MeshOptions,
    PhysicsOptions,
    ScenePlan,
    SensorPlan,
)
from unisim.playback import Playback
from unisim.registry import BackendEntry, BackendKind, backends, create_backend, find_backend
from unisim.reports import Difference, ImportedMesh, ModelReport, PickGuess, RobotGuess
from unisim.reset import ResetPayload, ResetTerm, Write
from unisim.rig import Conditions, Rig, RigPlan
from unisim.services import (
    bundle_sources,
    compare_with_files,
    guess_picking,
    guess_robot,
    import_meshes,
    inspect_model,
    menagerie_model,
    open_rig,
)
from unisim.skeleton import Skeleton
from unisim.terrain import StripPlan, TerrainPlan
from unisim.text import decode_text
from unisim.viewer import Viewer

__all__ = [
    "Actuator",
    "ActuatorPlan",
    "BackendEntry",
    "BackendInfo",
    "BackendKind",
    "Camera",
    "Conditions",
    "Constant",
    "Controls",
    "Difference",
    "DomainRandomizationCapabilities",
    "EntityLayout",
    "EntityPlan",
    "FixedVariantPlan",
    "Frame",
    "GroundPlan",
    "ImportedMesh",
    "Joint",
    "JointPlan",
    "Layout",
    "Linkage",
    "Marker",
    "MeshOptions",
    "ModelReport",
    "OutOfRoomError",
    "Part",
    "PartPlan",
    "PhysicsOptions",
    "PickGuess",
    "Picture",
    "PlanError",
    "Playback",
    "Rays",
    "Reading",
    "RenderError",
    "ResetPayload",
    "ResetTerm",
    "Rig",
    "RigPlan",
    "RobotGuess",
    "ScaleError",
    "ScenePlan",
    "SensorPlan",
    "SimBackend",
    "SimError",
    "SitePlan",
    "Skeleton",
    "Slider",
    "SourceError",
    "StripPlan",
    "TerrainPlan",
    "Viewer",
    "Write",
    "backends",
    "bundle_sources",
    "closest",
    "compare_with_files",
    "create_backend",
    "decode_text",
    "find_backend",
    "guess_picking",
    "guess_robot",
    "import_meshes",
    "inspect_model",
    "match_names",
    "menagerie_model",
    "open_rig",
]
