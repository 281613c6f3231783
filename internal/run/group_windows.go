package run

// Only the supervisor names a group, and it does not run on Windows.
func killGroup(int) {}
