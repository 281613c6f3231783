package shell

import (
	"bytes"
	"cmp"
	"crypto/md5"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

func cat(c *call) error {
	return c.eachInput(func(_ string, input io.Reader) error {
		_, err := io.Copy(c.Stdout, input)
		return err
	})
}

func tee(c *call) error {
	outputs := []io.Writer{c.Stdout}
	for _, name := range c.operands {
		w, err := c.create(c.ctx, name, c.has("a"))
		if c.report("%s", name, err); err == nil {
			outputs = append(outputs, w)
		}
	}
	_, err := io.Copy(io.MultiWriter(outputs...), c.Stdin)
	return err
}

func yes(c *call) (err error) {
	for line := cmp.Or(strings.Join(c.operands, " "), "y"); err == nil; {
		err = cmp.Or(c.println(line), c.ctx.Err())
	}
	return err
}

func seq(c *call) (err error) {
	var numbers []int
	for _, text := range c.operands {
		n, err := strconv.Atoi(text)
		if err != nil {
			return notSupported("the argument " + text)
		}
		numbers = append(numbers, n)
	}
	if len(numbers) == 0 || len(numbers) > 3 {
		return errOperands
	}
	first, step, last := 1, 1, numbers[len(numbers)-1]
	if len(numbers) > 1 {
		first = numbers[0]
	}
	if len(numbers) > 2 {
		step = numbers[1]
	}
	for n := first; err == nil && (step >= 0 && n <= last || step < 0 && n >= last); n += step {
		err = cmp.Or(c.println(n), c.ctx.Err())
	}
	return err
}

// eachTitledInput is eachInput with the titles that head and tail give to several files.
func (c *call) eachTitledInput(do func(name string, input io.Reader) error) error {
	gap := ""
	return c.eachInput(func(name string, input io.Reader) error {
		if len(c.operands) > 1 {
			fmt.Fprintf(c.Stdout, "%s==> %s <==\n", gap, name)
			gap = "\n"
		}
		return do(name, input)
	})
}

func head(c *call) error {
	n, err := parseCount(c.value('c', c.value('n', "10")))
	if err != nil || n == 0 {
		return err
	}
	return c.eachTitledInput(func(_ string, input io.Reader) error {
		if c.has("c") {
			_, err := io.Copy(c.Stdout, io.LimitReader(input, int64(n)))
			return err
		}
		left := n
		return scanLines(input, func(line string) error {
			_, err := io.WriteString(c.Stdout, line)
			if left--; left == 0 && err == nil {
				return errEnough
			}
			return err
		})
	})
}

func tail(c *call) error {
	amount := c.value('c', c.value('n', "10"))
	n, err := parseCount(strings.TrimPrefix(amount, "-"))
	if err != nil {
		return err
	} else if c.has("fF") && len(c.operands) > 1 {
		return notSupported("following several files")
	}
	return c.eachTitledInput(func(name string, input io.Reader) error {
		text, err := readAll(input)
		if err != nil {
			return err
		}
		start := func(total int) int {
			if amount[0] == '+' {
				return min(max(n-1, 0), total)
			}
			return max(total-n, 0)
		}
		shown := text[start(len(text)):]
		if !c.has("c") {
			shown = text
			for range start(strings.Count(strings.TrimSuffix(text, "\n"), "\n") + 1) {
				_, shown, _ = strings.Cut(shown, "\n")
			}
		}
		if _, err := io.WriteString(c.Stdout, shown); err != nil || !c.has("fF") || name == "-" {
			return err
		}
		return c.follow(name, len(text))
	})
}

// follow prints what is added to a file after its first seen bytes, until the process ends.
func (c *call) follow(name string, seen int) error {
	var poll <-chan time.Time
	if name != "/dev/null" {
		poll = time.Tick(50 * time.Millisecond)
	}
	for {
		select {
		case <-c.ctx.Done():
			return c.ctx.Err()
		case <-poll:
		}
		data, _ := c.readFile(c.ctx, name) // a file that is gone may come back
		if len(data) < seen {
			seen = 0
		}
		if _, err := c.Stdout.Write(data[seen:]); err != nil {
			return err
		}
		seen = len(data)
	}
}

func wc(c *call) error {
	type counts struct{ lines, words, bytes int }
	show := func(n counts, name string) error {
		var columns []string
		for i, count := range []int{n.lines, n.words, n.bytes} {
			if c.has("lwc"[i:i+1]) || len(c.options) == 0 {
				columns = append(columns, fmt.Sprintf("%9d", count))
			}
		}
		if len(columns) == 1 && len(c.operands) < 2 {
			columns[0] = strings.TrimSpace(columns[0])
		}
		if len(c.operands) > 0 {
			columns = append(columns, name)
		}
		return c.println(strings.Join(columns, " "))
	}
	var total counts
	err := c.eachInput(func(name string, input io.Reader) error {
		var n counts
		err := scanLines(input, func(line string) error {
			n = counts{n.lines + strings.Count(line, "\n"), n.words + len(strings.Fields(line)), n.bytes + len(line)}
			return nil
		})
		total = counts{total.lines + n.lines, total.words + n.words, total.bytes + n.bytes}
		return cmp.Or(err, show(n, name))
	})
	if err != nil || len(c.operands) < 2 {
		return err
	}
	return show(total, "total")
}

var leadingNumber = regexp.MustCompile(`^\s*-?\d*\.?\d*`)

func sortLines(c *call) error {
	var lines []string
	size := 0
	err := c.eachLine(func(line string) error {
		const overhead = 32 // of a string in the slice
		if lines, size = append(lines, line), size+len(line)+overhead; size > maxData {
			return syscall.ENOMEM
		}
		return nil
	})
	if err != nil || len(lines) == 0 {
		return err
	}
	order := strings.Compare
	if c.has("n") {
		value := func(line string) float64 {
			n, _ := strconv.ParseFloat(strings.TrimSpace(leadingNumber.FindString(line)), 64) // no number counts as zero
			return n
		}
		order = func(a, b string) int { return cmp.Compare(value(a), value(b)) }
	}
	slices.SortFunc(lines, func(a, b string) int { return cmp.Or(order(a, b), strings.Compare(a, b)) })
	if c.has("u") {
		lines = slices.CompactFunc(lines, func(a, b string) bool { return order(a, b) == 0 })
	}
	if c.has("r") {
		slices.Reverse(lines)
	}
	return c.println(strings.Join(lines, "\n"))
}

func uniq(c *call) error {
	if len(c.operands) > 1 {
		return notSupported("an output file")
	}
	last, count := "", 0
	flush := func() error {
		if count == 0 {
			return nil
		} else if c.has("c") {
			return c.println(fmt.Sprintf("%7d", count), last)
		}
		return c.println(last)
	}
	err := c.eachLine(func(line string) (err error) {
		if line != last {
			err = flush()
			last, count = line, 0
		}
		count++
		return err
	})
	return cmp.Or(err, flush())
}

func cut(c *call) error {
	var ranges [][2]int
	for item := range strings.SplitSeq(c.value('f', c.value('c', "")), ",") {
		from, to, isRange := strings.Cut(item, "-")
		if !isRange {
			to = from
		}
		first, err := parseCount(cmp.Or(from, "1"))
		last, lastErr := parseCount(cmp.Or(to, strconv.Itoa(math.MaxInt32)))
		if item == "" || err != nil || lastErr != nil {
			return usage("expected a list of characters or fields")
		}
		ranges = append(ranges, [2]int{first, last})
	}
	var delimiter string
	if c.has("f") {
		delimiter = c.value('d', "\t")
	}
	return c.eachLine(func(line string) error {
		if whole := !strings.Contains(line, delimiter); whole && c.has("s") {
			return nil
		} else if whole {
			return c.println(line)
		}
		var kept []string
		for i, part := range strings.Split(line, delimiter) {
			if slices.ContainsFunc(ranges, func(r [2]int) bool { return r[0] <= i+1 && i+1 <= r[1] }) {
				kept = append(kept, part)
			}
		}
		return c.println(strings.Join(kept, delimiter))
	})
}

var setItem = regexp.MustCompile(`(?s)\[:[a-z]+:\]|.-.|.`)

// byteSet expands the ranges and classes in an operand of tr.
func byteSet(text string) (set []byte, err error) {
	text, _ = interpretEscapes(text, false)
	for _, item := range setItem.FindAllString(text, -1) {
		member := func(b byte) bool { return item[0] <= b && b <= item[2] }
		if strings.HasPrefix(item, "[:") {
			class, err := regexp.Compile("[" + item + "]")
			if err != nil {
				return nil, err
			}
			member = func(b byte) bool { return class.Match([]byte{b}) }
		} else if len(item) != 3 || item[1] != '-' {
			set = append(set, item...)
			continue
		}
		set = append(set, bytesWhere(member)...)
	}
	return set, nil
}

func bytesWhere(member func(byte) bool) (set []byte) {
	for b := range 256 {
		if member(byte(b)) {
			set = append(set, byte(b))
		}
	}
	return set
}

func tr(c *call) error {
	if n := len(c.operands); n == 0 || n > 2 || n == 1 && !c.has("ds") {
		return errOperands
	}
	from, err := byteSet(c.operands[0])
	to, toErr := byteSet(append(c.operands, "")[1])
	if err := cmp.Or(err, toErr); err != nil {
		return err
	}
	if listed := from; c.has("c") {
		from = bytesWhere(func(b byte) bool { return !slices.Contains(listed, b) })
	}
	if len(to) == 0 {
		to = from
	}
	last := -1
	_, err = io.Copy(writerFunc(func(data []byte) error {
		var out []byte
		for _, b := range data {
			if at := bytes.IndexByte(from, b); at >= 0 && c.has("d") {
				continue
			} else if at >= 0 {
				b = to[min(at, len(to)-1)]
			}
			if int(b) != last || !c.has("s") || !slices.Contains(to, b) {
				out, last = append(out, b), int(b)
			}
		}
		_, err := c.Stdout.Write(out)
		return err
	}), c.Stdin)
	return err
}

type writerFunc func([]byte) error

func (w writerFunc) Write(data []byte) (int, error) { return len(data), w(data) }

func base64Command(c *call) error {
	width, err := parseCount(c.value('w', "76"))
	if err != nil {
		return err
	}
	return c.eachInput(func(_ string, input io.Reader) error {
		if c.has("d") {
			_, err := io.Copy(c.Stdout, base64.NewDecoder(base64.StdEncoding, input))
			return err
		}
		text, err := readAll(input)
		if err != nil {
			return err
		}
		encoded := base64.StdEncoding.AppendEncode(nil, []byte(text))
		if width > 0 && len(encoded) > 0 {
			encoded = append(bytes.Join(slices.Collect(slices.Chunk(encoded, width)), []byte("\n")), '\n')
		}
		_, err = c.Stdout.Write(encoded)
		return err
	})
}

// checksum is the commands md5sum and sha256sum.
func checksum(c *call) error {
	return c.eachInput(func(name string, input io.Reader) error {
		hash := sha256.New()
		if c.name == "md5sum" {
			hash = md5.New()
		}
		if _, err := io.Copy(hash, input); err != nil {
			return err
		}
		return c.println(fmt.Sprintf("%x  %s", hash.Sum(nil), name))
	})
}

// compare is the command cmp.
func compare(c *call) error {
	if len(c.operands) != 2 {
		return errOperands
	}
	var texts []string
	switch err := c.eachInput(func(_ string, input io.Reader) error {
		text, err := readAll(input)
		texts = append(texts, text)
		return err
	}); {
	case err != nil:
		return err
	case c.failed:
		return exitCode(2)
	case texts[0] == texts[1]:
		return nil
	case !c.has("s"):
		fmt.Fprintln(c.Stdout, c.operands[0], c.operands[1], "differ")
	}
	return exitCode(1)
}
