"""Between a trained policy and a real robot. See docs/deploy.md."""
