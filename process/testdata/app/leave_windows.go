package main

// leave does nothing, since a process cannot leave its job.
func leave(string) {}
