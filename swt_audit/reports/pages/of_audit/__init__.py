"""The report page for a result folder of `swt-audit audit`."""
