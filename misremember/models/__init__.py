"""Models behind one async call. A provider's SDK is imported only when it is chosen."""
