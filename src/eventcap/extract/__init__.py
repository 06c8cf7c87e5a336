"""Video to features: decoding, backbones, the resumable job, import and export."""
