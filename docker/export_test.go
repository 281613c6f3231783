package docker

import core "github.com/zukhruf-testing/zukhruf/internal/container"

// PortAnswers is the default readiness check.
var PortAnswers = publicCheck(core.PortAnswers)
