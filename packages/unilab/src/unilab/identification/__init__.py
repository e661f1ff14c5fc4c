"""Finds what a real robot's joints and motors are like from a log. See docs/deploy.md."""
