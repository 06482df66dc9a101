"""Volumes: how they are turned, decoded, masked and cut into lesions."""
