"""The process that runs the build under test."""
