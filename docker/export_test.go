package docker

// PortAnswers is the default readiness check.
var PortAnswers = portAnswers
