package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"path"
	"strings"
)

// longOptions gives the letters of long options, by command. A digit stands for
// an option that has no short form.
var longOptions = map[string]map[string]string{
	"curl": {
		"--fail": "f", "--silent": "s", "--show-error": "S", "--location": "L", "--head": "I",
		"--output": "o:", "--request": "X:", "--header": "H:", "--data": "d:", "--max-time": "m:",
	},
	"wget":   {"--quiet": "q", "--no-verbose": "q", "--output-document": "O:", "--timeout": "T:", "--tries": "t:", "--spider": "1"},
	"base64": {"--decode": "d"},
}

func nslookup(c *call) error {
	if len(c.operands) != 1 {
		return errOperands
	}
	const server = "Server:\t\t127.0.0.11\nAddress:\t127.0.0.11:53\n\n"
	address, err := c.Container.Resolve(c.operands[0])
	if err != nil {
		fmt.Fprintf(c.Stdout, server+"** server can't find %s: NXDOMAIN\n", c.operands[0])
		return exitCode(1)
	}
	_, err = fmt.Fprintf(c.Stdout, server+"Name:\t%s\nAddress: %s\n", c.operands[0], address)
	return err
}

func nc(c *call) error {
	if len(c.operands) != 2 {
		return errOperands
	}
	address := net.JoinHostPort(c.operands[0], c.operands[1])
	conn, err := c.Container.Dial(c.ctx, "tcp", address) // which never waits
	if err != nil && !c.has("v") {
		return exitCode(1)
	} else if err != nil {
		return err
	}
	defer conn.Close()
	if c.has("v") {
		fmt.Fprintln(c.Stderr, address, "open")
	}
	if c.has("z") {
		return nil
	}
	ctx, cancel, err := c.withTimeout(c.value('w', "0"))
	defer cancel()
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	go func() {
		_, _ = io.Copy(conn, c.Stdin) // the peer's answer is still wanted after a failure
		if half, ok := conn.(interface{ CloseWrite() error }); ok {
			_ = half.CloseWrite()
		}
	}()
	if _, err = io.Copy(c.Stdout, conn); ctx.Err() != nil {
		return nil
	}
	return err
}

// download is one request of curl or wget, for the only operand.
type download struct {
	method, body string
	headers      []string
	timeout      string
	follow       bool
	receive      func(*http.Response) error
}

func (c *call) download(d download) error {
	if len(c.operands) != 1 {
		return errOperands
	}
	target := c.operands[0]
	if !strings.Contains(target, "://") {
		target = "http://" + target
	}
	ctx, cancel, err := c.withTimeout(d.timeout)
	defer cancel()
	request, urlErr := http.NewRequestWithContext(ctx, d.method, target, strings.NewReader(d.body))
	if err := cmp.Or(err, urlErr); err != nil {
		return err
	}
	request.Header.Set("User-Agent", c.name)
	for _, header := range d.headers {
		name, value, _ := strings.Cut(header, ":")
		request.Header.Set(name, strings.TrimSpace(value))
	}
	request.Host = request.Header.Get("Host")
	client := http.Client{Transport: &http.Transport{
		DialContext: c.Container.Dial, DisableKeepAlives: true, DisableCompression: true,
		// Verifying a certificate would read the host's trusted roots.
		DialTLSContext: func(context.Context, string, string) (net.Conn, error) { return nil, notSupported("https") },
	}}
	if !d.follow {
		client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	}
	response, err := client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err
	}
	defer response.Body.Close()
	return d.receive(response)
}

// save copies a download to a file, or to stdout if name is "-".
func (c *call) save(name string, body io.Reader) (err error) {
	out := c.Stdout
	if name != "-" {
		if out, err = c.create(c.ctx, name, false); err != nil {
			return err
		}
	}
	_, err = io.Copy(out, body)
	return err
}

func wget(c *call) error {
	return c.download(download{timeout: c.value('T', "0"), follow: true, receive: func(r *http.Response) error {
		if r.StatusCode >= http.StatusBadRequest {
			return fmt.Errorf("server returned error: %s %s", r.Proto, r.Status)
		} else if c.has("1") {
			return nil
		}
		_, name := path.Split(r.Request.URL.Path)
		return c.save(c.value('O', cmp.Or(name, "index.html")), r.Body)
	}})
}

func curl(c *call) error {
	fail := func(code int, cause any) error {
		if !c.has("s") || c.has("S") {
			fmt.Fprintf(c.Stderr, "curl: (%d) %v\n", code, cause)
		}
		return exitCode(code)
	}
	const unknownHost, cannotConnect, httpError, timedOut = 6, 7, 22, 28
	d := download{body: strings.Join(c.options['d'], "&"), timeout: c.value('m', "0"), follow: c.has("L")}
	switch {
	case strings.HasPrefix(d.body, "@"):
		return notSupported("data from a file")
	case c.has("d"):
		d.method, d.headers = http.MethodPost, []string{"Content-Type: application/x-www-form-urlencoded"}
	case c.has("I"):
		d.method = http.MethodHead
	}
	d.method, d.headers = c.value('X', d.method), append(d.headers, c.options['H']...)
	d.receive = func(r *http.Response) error {
		if c.has("f") && r.StatusCode >= http.StatusBadRequest {
			return fail(httpError, fmt.Sprint("The requested URL returned error: ", r.StatusCode))
		} else if !c.has("I") {
			return c.save(c.value('o', "-"), r.Body)
		}
		var head strings.Builder
		_ = r.Header.Write(&head) // a Builder cannot fail
		return c.save(c.value('o', "-"), strings.NewReader(r.Proto+" "+r.Status+"\r\n"+head.String()+"\r\n"))
	}
	err := c.download(d)
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return fail(unknownHost, err)
	} else if _, ok := errors.AsType[*net.OpError](err); ok {
		return fail(cannotConnect, err)
	} else if errors.Is(err, context.Canceled) {
		return fail(timedOut, "Operation timed out")
	}
	return err
}
