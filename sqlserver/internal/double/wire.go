package double

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"unicode/utf16"
)

// Packet types, tokens and data types of the Tabular Data Stream protocol.
const (
	packetBatch     = 0x01
	packetRPC       = 0x03
	packetReply     = 0x04
	packetAttention = 0x06
	packetPrelogin  = 0x12

	tokenColumns  = 0x81
	tokenError    = 0xAA
	tokenLoginAck = 0xAD
	tokenRow      = 0xD1
	tokenDone     = 0xFD

	doneError     = 0x02
	doneCount     = 0x10
	doneAttention = 0x20

	typeInt      = 0x26
	typeNVarChar = 0xE7

	headerSize = 8
	packetSize = 4096
)

var le = binary.LittleEndian

func readMessage(r io.Reader) (kind byte, body []byte, err error) {
	for {
		var header [headerSize]byte
		if _, err := io.ReadFull(r, header[:]); err != nil {
			return 0, nil, err
		}
		part := make([]byte, binary.BigEndian.Uint16(header[2:])-headerSize)
		if _, err := io.ReadFull(r, part); err != nil {
			return 0, nil, err
		}
		body = append(body, part...)
		if header[1]&1 != 0 {
			return header[0], body, nil
		}
	}
}

func writeReply(w io.Writer, body []byte) error { return writeMessage(w, packetReply, body) }

func writeMessage(w io.Writer, kind byte, body []byte) error {
	var packets []byte
	for part := range slices.Chunk(body, packetSize-headerSize) {
		var last byte
		if body = body[len(part):]; len(body) == 0 {
			last = 1
		}
		packets = binary.BigEndian.AppendUint16(append(packets, kind, last), uint16(headerSize+len(part)))
		packets = append(append(packets, 0, 0, 1, 0), part...)
	}
	_, err := w.Write(packets)
	return err
}

func decode(b []byte) string {
	units := make([]uint16, len(b)/2)
	for i := range units {
		units[i] = le.Uint16(b[2*i:])
	}
	return string(utf16.Decode(units))
}

func encode(s string) (b []byte) {
	for _, unit := range utf16.Encode([]rune(s)) {
		b = le.AppendUint16(b, unit)
	}
	return b
}

type login struct{ user, password, database string }

func parseLogin(body []byte) login {
	field := func(at int) []byte { return body[le.Uint16(body[at:]):][:2*le.Uint16(body[at+2:])] }
	password := field(44)
	for i, b := range password {
		b ^= 0xA5
		password[i] = b<<4 | b>>4
	}
	return login{user: decode(field(40)), password: decode(password), database: decode(field(68))}
}

// A request is a batch, with its parameters if it came through sp_executesql.
type request struct {
	sql    string
	values []any // each a string or an int64
	named  map[string]string
}

func parseRequest(kind byte, body []byte) request {
	next := func(n int) []byte {
		taken := body[:n]
		body = body[n:]
		return taken
	}
	next(int(le.Uint32(body))) // headers
	if kind == packetBatch {
		return request{sql: decode(body)}
	}
	next(6) // the procedure's id and flags
	r := request{named: map[string]string{}}
	for len(body) > 0 {
		name := decode(next(2 * int(next(1)[0])))
		next(1) // flags
		switch dataType := next(1)[0]; dataType {
		case typeInt:
			next(2) // sizes, of which the driver uses only 8
			r.values = append(r.values, int64(le.Uint64(next(8))))
		case typeNVarChar:
			var text []byte
			chunked := le.Uint16(next(2)) == 0xFFFF
			next(5) // collation
			if chunked {
				next(8) // total size
				for size := le.Uint32(next(4)); size > 0; size = le.Uint32(next(4)) {
					text = append(text, next(int(size))...)
				}
			} else {
				text = next(int(le.Uint16(next(2))))
			}
			r.named[name] = decode(text)
			r.values = append(r.values, decode(text))
		default:
			panic(fmt.Sprintf("double: parameter %s has the unknown type %#x", name, dataType))
		}
	}
	r.sql, r.values = r.values[0].(string), r.values[2:]
	return r
}

func appendSized(b, data []byte) []byte {
	return append(le.AppendUint16(b, uint16(len(data))), data...)
}

func done(status uint16, count int) []byte {
	return le.AppendUint64(le.AppendUint16(le.AppendUint16([]byte{tokenDone}, status), 0), uint64(count))
}

func changed(count int) []byte { return done(doneCount, count) }

func loginAck() []byte {
	return append(appendSized([]byte{tokenLoginAck}, []byte{1, 0x74, 0, 0, 4, 0, 16, 0, 0, 0}), done(0, 0)...)
}

// failure is a reply with one error for each number.
func failure(message string, line int, numbers ...int) (reply []byte) {
	for _, number := range numbers {
		e := append(le.AppendUint32(nil, uint32(number)), 1, 16) // state and class
		e = append(le.AppendUint16(e, uint16(len(encode(message))/2)), encode(message)...)
		e = le.AppendUint32(append(e, 0, 0), uint32(line)) // after no server or procedure name
		reply = appendSized(append(reply, tokenError), e)
	}
	return append(reply, done(doneError, 0)...)
}

// table is a result whose columns have the types of its first row.
func table(rows ...[]any) (reply []byte) {
	if len(rows) == 0 {
		return changed(0)
	}
	reply = le.AppendUint16([]byte{tokenColumns}, uint16(len(rows[0])))
	for _, value := range rows[0] {
		reply = append(reply, 0, 0, 0, 0, 0, 0) // user type and flags
		if _, isText := value.(string); isText {
			reply = append(le.AppendUint16(append(reply, typeNVarChar), 8000), 0, 0, 0, 0, 0)
		} else {
			reply = append(reply, typeInt, 8)
		}
		reply = append(reply, 0) // no name
	}
	for _, row := range rows {
		reply = append(reply, tokenRow)
		for _, value := range row {
			if text, isText := value.(string); isText {
				reply = appendSized(reply, encode(text))
			} else {
				reply = le.AppendUint64(append(reply, 8), uint64(value.(int64)))
			}
		}
	}
	return append(reply, changed(len(rows))...)
}

// column is a result of one text column.
func column(texts []string) []byte {
	rows := make([][]any, len(texts))
	for i, text := range texts {
		rows[i] = []any{text}
	}
	return table(rows...)
}
