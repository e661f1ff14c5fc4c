"""The vector executor: MuJoCo's equations in float32, on several worlds at once in SIMD lanes."""
