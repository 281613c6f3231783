package double

import (
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"net"
)

const (
	optionEncryption = 0x01
	endOfOptions     = 0xFF

	noEncryption       = 0x02
	encryptionRequired = 0x03
)

// prelogin agrees on encryption with a client, and returns the connection to go on with.
func prelogin(conn net.Conn, config *tls.Config) (net.Conn, bool) {
	_, body, err := readMessage(conn)
	if err != nil {
		return nil, false
	}
	reply := func(encryption byte) bool {
		return writeReply(conn, []byte{optionEncryption, 0, 6, 0, 1, endOfOptions, encryption}) == nil
	}
	if config == nil {
		// A client that offers TLS would get a certificate that Go may refuse.
		return conn, !offersTLS(body) && reply(noEncryption)
	}
	if !reply(encryptionRequired) || !offersTLS(body) {
		return nil, false
	}
	carrier := &handshakeConn{Conn: conn}
	secure := tls.Server(carrier, config)
	err = secure.Handshake()
	carrier.ended = true
	return secure, err == nil
}

// offersTLS reads a prelogin message.
func offersTLS(body []byte) bool {
	for option := body; option[0] != endOfOptions; option = option[5:] {
		if option[0] == optionEncryption {
			return body[binary.BigEndian.Uint16(option[1:])] != noEncryption
		}
	}
	return false
}

// handshakeConn carries a TLS handshake inside prelogin messages, and the records that follow it bare.
type handshakeConn struct {
	net.Conn
	unread bytes.Buffer
	ended  bool
}

func (c *handshakeConn) Read(p []byte) (int, error) {
	if c.ended {
		return c.Conn.Read(p)
	}
	if c.unread.Len() == 0 {
		_, body, err := readMessage(c.Conn)
		if err != nil {
			return 0, err
		}
		c.unread.Write(body)
	}
	return c.unread.Read(p)
}

func (c *handshakeConn) Write(p []byte) (int, error) {
	if c.ended {
		return c.Conn.Write(p)
	}
	return len(p), writeMessage(c.Conn, packetPrelogin, p)
}
