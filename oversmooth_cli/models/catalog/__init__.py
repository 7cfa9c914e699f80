"""One file a model. The file is named as the model, and calls its step `STEP`."""
