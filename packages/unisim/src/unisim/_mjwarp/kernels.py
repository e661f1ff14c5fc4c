"""The adapter's own kernels: moving rows between envs and worlds, and catching faults.

An *env* is a row of the caller's arrays, a *world* a row of one Warp model's, and `envs[world]`
links them. `ids[world, column]` is where a public column lies in that world, or -1; a table with
one row holds for all worlds.
"""

import warp as wp

wp.set_module_options({"enable_backward": False})

_HUGE = 1e10  # MuJoCo's own bound on a sane number


@wp.kernel
def mark(
    mask: wp.array[wp.bool],
    envs: wp.array[int],
    marked: wp.array[wp.bool],
    any_marked: wp.array[int],
) -> None:
    world = wp.tid()
    if mask[envs[world]]:
        marked[world] = True
        any_marked[0] = 1


@wp.kernel
def take_control(envs: wp.array[int], control: wp.array2d[float], ctrl: wp.array2d[float]) -> None:
    world, actuator = wp.tid()
    ctrl[world, actuator] = control[envs[world], actuator]


@wp.kernel
def write_rows(
    mask: wp.array[wp.bool],
    envs: wp.array[int],
    ids: wp.array2d[int],
    rows: wp.array3d[float],
    first: int,
    target: wp.array3d[float],
) -> None:
    world, column = wp.tid()
    env = envs[world]
    if mask[env]:
        at = ids[world % ids.shape[0], column]
        if at >= 0:
            for k in range(rows.shape[2]):
                target[world, at, first + k] = rows[env, column, k]


@wp.kernel
def add_to_rows(
    mask: wp.array[wp.bool], envs: wp.array[int], row: wp.array[float], target: wp.array2d[float]
) -> None:
    world, column = wp.tid()
    if mask[envs[world]]:
        target[world, column] += row[column]


@wp.kernel
def read_rows(
    marked: wp.array[wp.bool],
    envs: wp.array[int],
    ids: wp.array2d[int],
    source: wp.array3d[float],
    rows: wp.array3d[float],
) -> None:
    world, column = wp.tid()
    if marked[world]:
        at = ids[world % ids.shape[0], column]
        for k in range(rows.shape[2]):
            value = 0.0
            if at >= 0:
                value = source[world, at, k]
            rows[envs[world], column, k] = value


@wp.kernel
def copy_marked(
    marked: wp.array[wp.bool], source: wp.array3d[float], target: wp.array3d[float]
) -> None:
    world = wp.tid()
    if marked[world]:
        for k in range(source.shape[2]):
            target[world, 0, k] = source[world, 0, k]


@wp.kernel
def body_velocity(
    body_rootid: wp.array[int],
    xpos: wp.array2d[wp.vec3],
    subtree_com: wp.array2d[wp.vec3],
    cvel: wp.array2d[wp.spatial_vector],
    velocity: wp.array2d[wp.spatial_vector],
) -> None:
    """MuJoCo gives (angular, linear) about the centre of mass of the body's whole tree."""
    world, body = wp.tid()
    angular = wp.spatial_top(cvel[world, body])
    arm = xpos[world, body] - subtree_com[world, body_rootid[body]]
    linear = wp.spatial_bottom(cvel[world, body]) + wp.cross(angular, arm)
    velocity[world, body] = wp.spatial_vector(linear, angular)


@wp.kernel
def set_actuators(
    marked: wp.array[wp.bool],
    follows: wp.array[int],
    tunable: wp.array[wp.bool],
    nominal: wp.array3d[float],
    stiffness: wp.array2d[float],
    damping: wp.array2d[float],
    strength: wp.array2d[float],
    gain: wp.array3d[float],
    bias: wp.array3d[float],
    force_range: wp.array3d[float],
) -> None:
    """`Actuation.parameters`, with its tables packed as (3 gains, bias, 2 force limits)."""
    world, actuator = wp.tid()
    if marked[world] and tunable[actuator]:
        own = nominal[world, actuator]
        factor = strength[world, actuator]
        bias[world, actuator, 0] = factor * own[3]
        bias[world, actuator, 1] = -factor * stiffness[world, actuator]
        bias[world, actuator, 2] = -factor * damping[world, actuator]
        for k in range(3):
            gain[world, actuator, k] = factor * own[k]
        if follows[actuator] > 0:
            gain[world, actuator, 0] = -bias[world, actuator, follows[actuator]]
        for k in range(2):
            force_range[world, actuator, k] = factor * own[4 + k]


@wp.kernel
def scale_caps(
    marked: wp.array[wp.bool],
    actuators: wp.array[int],
    parts: wp.array[int],
    nominal: wp.array2d[wp.vec2],
    strength: wp.array2d[float],
    caps: wp.array2d[wp.vec2],
) -> None:
    world, k = wp.tid()
    if marked[world]:
        caps[world, parts[k]] = nominal[world, parts[k]] * strength[world, actuators[k]]


@wp.kernel
def hold_pose(
    marked: wp.array[wp.bool],
    columns: wp.array[int],
    weights: wp.array2d[float],
    offsets: wp.array[float],
    qpos: wp.array2d[float],
    target: wp.array2d[float],
) -> None:
    """One `Holding`."""
    world, k = wp.tid()
    if marked[world]:
        value = offsets[k]
        for joint in range(qpos.shape[1]):
            value += qpos[world, joint] * weights[joint, k]
        target[world, columns[k]] = value


@wp.func
def _is_wild(values: wp.array[float]) -> bool:
    for index in range(values.shape[0]):  # noqa: SIM110 (a kernel has no `any`)
        if not (wp.abs(values[index]) < _HUGE):
            return True
    return False


@wp.func
def _clear(values: wp.array[float]) -> None:
    for index in range(values.shape[0]):
        values[index] = 0.0


@wp.kernel
def catch_faults(
    bad_qacc: int,
    watched: int,
    qpos0: wp.array2d[float],
    ncollision: wp.array[int],
    nacon: wp.array[int],
    nefc: wp.array[int],
    qpos: wp.array2d[float],
    qvel: wp.array2d[float],
    act: wp.array2d[float],
    ctrl: wp.array2d[float],
    warmstart: wp.array2d[float],
    overflow: wp.array[int],
    diverged: wp.array[float],
    shortage: wp.array[int],
) -> None:
    """Flag a diverged world, and keep (overflow bits, contacts, constraints) of those out of room.

    A diverged world is also put back at rest. Left as NaN, every pair of its geoms would pass for
    touching, and count the contacts of sound worlds out of the store that all share.
    """
    world = wp.tid()
    bits = overflow[world]
    overflow[world] = 0
    if (
        (bits & bad_qacc) != 0
        or _is_wild(qpos[world])
        or _is_wild(qvel[world])
        or _is_wild(ctrl[world])
    ):
        diverged[world] = 1.0
        for index in range(qpos.shape[1]):
            qpos[world, index] = qpos0[world % qpos0.shape[0], index]
        _clear(qvel[world])
        _clear(act[world])
        _clear(ctrl[world])
        _clear(warmstart[world])
    elif (bits & watched) != 0 and diverged[world] == 0.0:
        wp.atomic_or(shortage, 0, bits & watched)
        wp.atomic_max(shortage, 1, wp.max(ncollision[0], nacon[0]))
        wp.atomic_max(shortage, 2, nefc[world])


@wp.kernel
def clear_marked(marked: wp.array[wp.bool], values: wp.array[float]) -> None:
    world = wp.tid()
    if marked[world]:
        values[world] = 0.0


@wp.kernel
def aim_rays(
    envs: wp.array[int],
    poses: wp.array2d[float],
    mask: wp.array[bool],
    rows: wp.array2d[wp.vec3],
    starts: wp.array2d[wp.vec3],
    directions: wp.array2d[wp.vec3],
    wanted: wp.array2d[bool],
) -> None:
    world, ray = wp.tid()
    pose = poses[envs[world]]
    turn = wp.normalize(wp.quat(pose[4], pose[5], pose[6], pose[3]))
    starts[world, ray] = wp.vec3(pose[0], pose[1], pose[2]) + wp.quat_rotate(turn, rows[ray, 0])
    directions[world, ray] = wp.quat_rotate(turn, rows[ray, 1])
    wanted[world, ray] = mask[envs[world]]


@wp.kernel
def report_rays(
    envs: wp.array[int], found: wp.array2d[float], reach: float, distances: wp.array2d[float]
) -> None:
    world, ray = wp.tid()
    distance = found[world, ray]
    distances[envs[world], ray] = wp.where(distance >= 0.0, wp.min(distance, reach), reach)
