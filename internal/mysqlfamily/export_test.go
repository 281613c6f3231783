package mysqlfamily

// CountChanges and CommandCounts let a test on a real server see what is counted.
var CountChanges = countChanges

const CommandCounts = commandCounts
