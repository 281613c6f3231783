package mysqlfamily

import (
	"regexp"
)

const pinImage = `To test against MySQL 8.4, set Options.Image to "mysql:8.4".`

// A versionChange is something that worked on MySQL 8, and fails on 9.
type versionChange struct {
	message *regexp.Regexp // matches the server's error
	advice  string
	// anyImage is true if the error shows the server's version. Otherwise the
	// advice is given only for the default image, which is known to be 9.
	anyImage bool
}

var versionChanges = []versionChange{
	{
		regexp.MustCompile("(?i)FUNCTION .*\\.(md5|sha1?) does not exist|disallowed function: `(md5|sha1?)`"),
		"MySQL 9.6 removed MD5(), SHA1() and SHA(). " + pinImage, true,
	},
	{
		regexp.MustCompile(`Plugin 'mysql_native_password' is not loaded`),
		`MySQL 9 removed mysql_native_password, and 8.4 turns it off. To use it, set Options.Image to "mysql:8.4" ` +
			`and Options.Settings to {"mysql_native_password": "ON"}.`, true,
	},
	{
		regexp.MustCompile(`Expression of functional index .* contains a disallowed function`),
		"If that is MD5() or SHA1(): the default image is MySQL 9, which has removed them. " + pinImage, false,
	},
	{
		regexp.MustCompile(`(?i)syntax to use near '(library|external|sets)\b`),
		"The default image is MySQL 9, in which LIBRARY, EXTERNAL and SETS must be quoted to be names. " + pinImage, false,
	},
	{
		regexp.MustCompile(`Failed to open the referenced table|constraint '.*_ibfk_\d+'`),
		"If that is a REFERENCES in a column's definition: MySQL 8 ignores it, and the default image is MySQL 9, which does not. " + pinImage, false,
	},
}

// advise explains an error of a schema that may have been written for MySQL 8.
// It reads the text, because some migration tools do not wrap the driver's error.
func (f *flavor) advise(err error, image string, _ bool) string {
	if f.name != "mysql" || image == "" {
		return ""
	}
	for _, change := range versionChanges {
		if change.message.MatchString(err.Error()) && (change.anyImage || image == f.image()) {
			return change.advice
		}
	}
	return ""
}
