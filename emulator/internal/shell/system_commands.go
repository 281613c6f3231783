package shell

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/accounts"
	"github.com/zukhruf-testing/zukhruf/emulator/internal/signals"
	"github.com/zukhruf-testing/zukhruf/emulator/internal/spec"
)

func env(c *call) error {
	if c.has("i") {
		c.Env = nil
	}
	changes := c.options['u']
	for len(c.operands) > 0 && strings.Contains(c.operands[0], "=") {
		changes, c.operands = append(changes, c.operands[0]), c.operands[1:]
	}
	if c.Env = spec.Environment(c.Env, changes); len(c.operands) > 0 {
		return exitCode(c.spawn(c.ctx, c.operands))
	}
	return printenv(c)
}

func printenv(c *call) (err error) {
	if len(c.operands) == 0 && len(c.Env) > 0 {
		return c.println(strings.Join(c.Env, "\n"))
	}
	for _, name := range c.operands {
		if slices.ContainsFunc(c.Env, func(entry string) bool { return strings.HasPrefix(entry, name+"=") }) {
			err = cmp.Or(err, c.println(spec.Getenv(c.Env, name)))
		} else {
			c.failed = true
		}
	}
	return err
}

func hostname(c *call) error {
	if len(c.operands) > 0 {
		return notSupported("setting the name")
	} else if !c.has("i") {
		return c.println(c.Hostname)
	}
	address, err := c.Container.Resolve(c.Hostname)
	if err != nil {
		return err
	}
	return c.println(address)
}

func uname(c *call) error {
	var words []string
	for i, word := range []string{"Linux", c.Hostname, "x86_64"} {
		if c.has("snm"[i : i+1]) {
			words = append(words, word)
		}
	}
	return c.println(cmp.Or(strings.Join(words, " "), "Linux"))
}

func whoami(c *call) error {
	if a := c.account(); a.User == "" {
		return fmt.Errorf("unknown uid %d", a.UID)
	}
	return c.println(c.account().User)
}

func id(c *call) error {
	if len(c.operands) > 0 {
		return notSupported("asking about another user")
	}
	show := func(name string, number int) string {
		if name != "" && c.has("n") {
			return name
		} else if name != "" && len(c.options) == 0 {
			return fmt.Sprintf("%d(%s)", number, name)
		}
		return strconv.Itoa(number)
	}
	a := c.account()
	user, groups := show(a.User, a.UID), []string{show(a.Group, a.GID)}
	for _, group := range c.Groups {
		groups = append(groups, show(accounts.Identify(group)))
	}
	switch {
	case c.has("u"):
		return c.println(user)
	case c.has("g"):
		return c.println(groups[0])
	case c.has("G"):
		return c.println(strings.Join(groups, " "))
	}
	return c.println("uid="+user, "gid="+groups[0], "groups="+strings.Join(groups, ","))
}

func which(c *call) (err error) {
	for _, name := range c.operands {
		if found := c.which(c.ctx, name); found != "" {
			err = cmp.Or(err, c.println(found))
		} else {
			c.failed = true
		}
	}
	return err
}

func date(c *call) error {
	format, ok := strings.CutPrefix(append(c.operands, "+%a %b %e %T %Z %Y")[0], "+")
	if !ok {
		return notSupported("setting the time")
	}
	now := c.Container.Now().UTC()
	values := map[byte]any{'s': now.Unix(), 'N': fmt.Sprintf("%09d", now.Nanosecond())}
	for letter, layout := range map[byte]string{
		'Y': "2006", 'y': "06", 'm': "01", 'd': "02", 'e': "_2", 'H': "15", 'M': "04", 'S': "05",
		'a': "Mon", 'b': "Jan", 'Z': "MST", 'z': "-0700", 'F': time.DateOnly, 'T': time.TimeOnly,
	} {
		values[letter] = now.Format(layout)
	}
	text, err := expandPercents(format, values)
	if err != nil {
		return err
	}
	return c.println(text)
}

// parseDuration adds up times such as 0.5, 2m and infinity.
func parseDuration(args ...string) (time.Duration, error) {
	var seconds float64
	for _, arg := range args {
		number := strings.TrimRight(arg, "smhd")
		unit := map[string]float64{"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}[arg[len(number):]]
		n, err := strconv.ParseFloat(number, 64)
		if err != nil || unit == 0 || cmp.Less(n, 0) {
			return 0, fmt.Errorf("invalid number '%s'", arg)
		}
		seconds += n * unit
	}
	return time.Duration(min(seconds, math.MaxInt32) * float64(time.Second)), nil
}

// sleep reads no signals, so as a main process it ignores TERM, like the real
// command. Counting from the process's start lets a test move the clock before
// this goroutine has run.
func sleep(c *call) error {
	if len(c.operands) == 0 {
		return errOperands
	}
	d, err := parseDuration(c.operands...)
	if err != nil {
		return err
	} else if d == math.MaxInt32*time.Second {
		<-c.ctx.Done()
		return nil
	}
	return c.Container.SleepUntil(c.ctx, c.Started.Add(d))
}

// withTimeout returns a context that ends after a time on the emulator's clock.
// A time of zero sets no limit.
func (c *call) withTimeout(text string) (context.Context, context.CancelFunc, error) {
	ctx, cancel := context.WithCancel(c.ctx)
	d, err := parseDuration(text)
	if d > 0 {
		go func() {
			defer cancel()
			_ = c.Container.SleepUntil(ctx, c.Started.Add(d)) // either way ctx is to end
		}()
	}
	return ctx, cancel, err
}

func timeout(c *call) error {
	if len(c.operands) < 2 {
		return errOperands
	}
	ctx, cancel, err := c.withTimeout(c.operands[0])
	defer cancel()
	if err != nil {
		return err
	}
	c.Stdin = interruptibleReader{ctx, c.Stdin}
	code := c.fork().spawn(ctx, c.operands[1:])
	if ctx.Err() != nil {
		code = signalled + signals.Term
	}
	return exitCode(code)
}

var (
	xargsWord    = regexp.MustCompile(`(?:"[^"]*"|'[^']*'|\\.|\S)+`)
	xargsQuoting = regexp.MustCompile(`"([^"]*)"|'([^']*)'|\\(.)`)
)

func xargs(c *call) error {
	input, err := readAll(c.Stdin)
	size, sizeErr := parseCount(c.value('n', "0"))
	if err := cmp.Or(err, sizeErr); err != nil {
		return err
	}
	words := xargsWord.FindAllString(input, maxWords+1)
	if len(words) > maxWords {
		return errTooManyWords
	}
	for i, word := range words {
		words[i] = xargsQuoting.ReplaceAllString(word, "$1$2$3")
	}
	batches := slices.Collect(slices.Chunk(words, cmp.Or(size, len(words)+1)))
	if len(words) == 0 && !c.has("r") {
		batches = [][]string{nil}
	}
	if c.Stdin = strings.NewReader(""); len(c.operands) == 0 {
		c.operands = []string{"echo"}
	}
	const someFailed = 123
	for _, batch := range batches {
		if code := c.fork().spawn(c.ctx, slices.Concat(c.operands, batch)); code >= cannotExecute {
			return exitCode(code)
		} else if code != 0 {
			err = exitCode(someFailed)
		}
	}
	return err
}

// expr has one operator, between two integers.
func expr(c *call) error {
	if len(c.operands) != 3 || strings.ContainsAny(c.operands[1], "|&^,") {
		return notSupported("anything but arithmetic on two integers")
	}
	x, err := strconv.ParseInt(c.operands[0], 10, 64)
	y, yErr := strconv.ParseInt(c.operands[2], 10, 64)
	if err != nil || yErr != nil {
		return usage("non-numeric argument")
	}
	operator := c.operands[1]
	if operator == "=" {
		operator = "=="
	}
	n, err := calculate(x, operator, y)
	if err != nil {
		return err
	}
	return cmp.Or[error](c.println(n), exitCode(oneIf(n == 0)))
}
