package migration

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/zukhruf-testing/zukhruf/internal/db/sqlscript"
)

const (
	saveAsUTF8 = "save the file as UTF-8, or as UTF-16 with a byte-order mark"
	notUTF8    = "the text is not UTF-8: " + saveAsUTF8
	// notUTF8ForMySQL adds a remedy that only MySQL has.
	notUTF8ForMySQL = notUTF8 + ", or name its encoding, as in SET NAMES latin1"
)

// decode removes a file's byte-order mark and converts its line ends to "\n".
// If the file already has such line ends, a carriage return is data and stays.
// Bytes that are not UTF-8 stay too, because dumps contain them.
func decode(content string) (string, error) {
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), content)
	switch lines := strings.Count(text, "\n"); {
	case lines == 0:
		text = strings.ReplaceAll(text, "\r", "\n")
	case lines == strings.Count(text, "\r\n"):
		text = strings.ReplaceAll(text, "\r\n", "\n")
	}
	return text, err
}

// clientCharset tracks the encoding in which MySQL reads a session's
// statements.
type clientCharset struct {
	declared bool            // the file has chosen an encoding other than UTF-8
	saved    map[string]bool // earlier values of declared, by the user variable in which a dump saved the setting
}

var charsetSetting = regexp.MustCompile("(?i)(@\\w+)\\s*:?=\\s*@@(?:session\\.)?character_set_client\\b|" +
	"\\b(?:NAMES|CHARSET|CHARACTER\\s+SET|character_set_client\\s*:?=)\\s*['\"`]?(@?\\w+)")

// follow updates c for a SET statement.
func (c *clientCharset) follow(set string) {
	for _, m := range charsetSetting.FindAllStringSubmatch(set, -1) {
		switch variable, value := strings.ToLower(m[1]), strings.ToLower(m[2]); {
		case variable != "":
			c.saved[variable] = c.declared
		case value[0] == '@':
			c.declared = c.saved[value]
		default:
			c.declared = !strings.HasPrefix(value, "utf8") && value != "default"
		}
	}
}

// checkEncoding looks for bytes that the server would not read as the file's
// author meant. It returns their offset and the reason to refuse them, or "".
func (s *script) checkEncoding(syntax sqlscript.Syntax, charset *clientCharset, verb string, st statement) (at int, cause string) {
	switch syntax {
	case sqlscript.ClickHouse:
		return 0, "" // its strings are bytes
	case sqlscript.MySQL:
		if strings.HasPrefix(st.SQL, "\x00") || strings.HasPrefix(st.SQL[1:], "\x00") {
			return 0, "there is a NUL byte: " + saveAsUTF8
		}
		at := sqlscript.InvalidUTF8(syntax, st.SQL)
		if charset.declared {
			at = -1
		}
		if verb == "SET" {
			charset.follow(st.SQL)
		}
		switch {
		case at < 0:
			return 0, ""
		case (verb == "INSERT" || verb == "REPLACE") && !st.block:
			// Dumps write binary data as plain strings, and only the server knows the columns' types.
			s.rawLines[st.Line] = true
			return 0, ""
		default:
			return at, notUTF8ForMySQL
		}
	}
	if at := strings.IndexByte(st.SQL, 0); at >= 0 {
		return at, "there is a NUL byte: " + saveAsUTF8
	}
	// Postgres checks the encoding itself, and a dump can name another one.
	if at := sqlscript.InvalidUTF8(syntax, st.SQL); at >= 0 && syntax != sqlscript.Postgres {
		return at, notUTF8
	}
	return 0, ""
}

// MySQL's codes for a value that a column could not hold.
const (
	dataTruncated  = 1265
	incorrectValue = 1366
)

// insertRaw runs a MySQL INSERT whose values are not all UTF-8, and fails if
// such a value went into a text column. Dumps turn strict mode off, so the
// server would truncate the value with only a warning.
func (s *session) insertRaw(ctx context.Context, st statement) error {
	_, execErr := s.Exec(ctx, s.conn, []string{st.SQL})
	message, err := s.findWarning(ctx, func(code int, message string) bool {
		// A value that an enum lacks gives "data truncated". So does '', which a dump
		// may rightly hold in an enum column.
		return code == incorrectValue && strings.Contains(message, "string value") ||
			code == dataTruncated && !strings.Contains(st.SQL, "''")
	})
	switch {
	case message != "":
		at := max(sqlscript.InvalidUTF8(s.Syntax, st.SQL), 0)
		return refusal("%s:%d: %s. The server says: %s", s.file, st.lineOf(at), notUTF8ForMySQL, message)
	case execErr != nil:
		return s.failure(ctx, st, execErr)
	default:
		return s.failure(ctx, st, err)
	}
}

// findWarning returns the message of the last statement's first warning or
// error that matches, or "".
func (s *session) findWarning(ctx context.Context, matches func(code int, message string) bool) (string, error) {
	rows, err := s.conn.QueryContext(ctx, "SHOW WARNINGS")
	if err != nil {
		return "", fmt.Errorf("reading the server's warnings: %w", err)
	}
	defer rows.Close()
	for rows.Next() {
		var level, message string
		var code int
		if err := rows.Scan(&level, &code, &message); err != nil {
			return "", err
		}
		if level != "Note" && matches(code, message) {
			return message, nil
		}
	}
	return "", rows.Err()
}
