"""The compiled core. A position is one int64 here; `State` and `Batch` are its public faces."""
