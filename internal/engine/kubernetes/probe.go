package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A probe is a pod that starts an image with its own command, and again with probeArgument. A shell
// in the same pod reads both command lines from /proc. Both processes stand still before their
// first instruction: LD_PRELOAD names their standard input, and the dynamic loader waits to read it.
//
// A statically linked program does run, and may exit or become another program. To notice that,
// a third container has a variable that is too long for the kernel, so the runtime's error names
// the entrypoint's program. A second probe then mounts a script that only waits over that program.
const (
	probeVariable = "ZUKHRUF_IMAGE_PROBE" // names each container of the pod to the shell
	probeArgument = "--zukhruf-image-probe"
	// The names of the containers beside the shell's.
	withCommand, withArgument, withLongVariable = "command", "argument", "long-variable"
)

// probePod returns a probe of an image. Unless replaced is empty, the program at that path only waits.
func probePod(image, replaced string) pod {
	var p pod
	container := func(name string, args ...string) podContainer {
		c := newContainer(name, image)
		c.Args, c.Stdin, c.Resources = args, true, resourcesOf(helperMemory, helperCPUs)
		c.Env = []variable{{Name: probeVariable, Value: name}, {Name: "LD_PRELOAD", Value: "/dev/stdin"}}
		return c
	}
	command, argument, long, shell := container(withCommand), container(withArgument, probeArgument), container(withLongVariable, probeArgument), container(mainContainer)
	shell.Command, shell.Env = []string{"sh"}, shell.Env[:1]
	if replaced == "" {
		long.TerminationMessagePolicy = "FallbackToLogsOnError"
		long.Env = append(long.Env, variable{Name: "PART", Value: strings.Repeat("x", 1<<10)}, variable{Name: "LONG", Value: strings.Repeat("$(PART)", 129)})
		p.Spec = newPodSpec(long, command, argument, shell)
	} else {
		script := volume{Name: "script", DownwardAPI: &downwardAPI{DefaultMode: 0o755, Items: []downwardFile{{Path: "script"}}}}
		script.DownwardAPI.Items[0].FieldRef.FieldPath = "metadata.annotations['script']"
		p.Metadata.Annotations = map[string]string{"script": "#!/bin/sh\nread -r _\n"}
		command.VolumeMounts = []volumeMount{{Name: script.Name, MountPath: replaced, SubPath: "script"}}
		argument.VolumeMounts = command.VolumeMounts
		p.Spec = newPodSpec(command, argument, shell)
		p.Spec.Volumes = []volume{script}
	}
	p.Spec.ShareProcessNamespace = true
	return p
}

// namesProgram matches the errors of runc and crun for a variable that is too long.
var namesProgram = regexp.MustCompile("exec (?:container process `)?([^`\n]+)`?: [Aa]rgument list too long")

// probe reads an image's facts from the probe that matches selector.
func (e *Engine) probe(ctx context.Context, selector string) (imageFacts, error) {
	p, facts, err := e.readProbe(ctx, selector)
	if err != nil {
		return facts, err
	}
	// The kubelet may not have seen yet that the container has failed.
	waiting, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	_ = e.api.watchPod(waiting, selector, func(now *pod) (bool, error) { // with some runtimes it never does
		p = cmp.Or(now, p)
		return p.statusOf(withLongVariable).State.Running == nil, nil
	})
	found := namesProgram.FindStringSubmatch(cmp.Or(p.statusOf(withLongVariable).State.Terminated, new(termination)).Message)
	if found == nil || len(facts.Entrypoint) > 0 && path.Base(facts.Entrypoint[0]) == path.Base(found[1]) || p.statusOf(mainContainer).failure() != nil {
		return facts, nil
	}
	return e.probeReplacing(ctx, p.Spec.Containers[0].Image, found[1])
}

// probeReplacing runs a second probe, which is this process's own.
func (e *Engine) probeReplacing(ctx context.Context, image, program string) (imageFacts, error) {
	id, p := randomID(), probePod(image, program)
	p.Metadata.Labels = ourLabels()
	p.Metadata.Labels[probeLabel] = shortID(id)
	if _, err := e.createOwned(ctx, id, &p); err != nil {
		return imageFacts{}, err
	}
	_, facts, err := e.readProbe(ctx, probeLabel+"="+shortID(id))
	return facts, errors.Join(err, e.api.delete(ctx, pods, p.Metadata))
}

// readProbe waits until a probe's containers have started, and returns the pod and what it shows.
func (e *Engine) readProbe(ctx context.Context, selector string) (last *pod, facts imageFacts, err error) {
	err = e.api.watchPod(ctx, selector, func(p *pod) (bool, error) {
		if last = p; p == nil || p.Metadata.deleted() {
			return false, errGone("the probe of an image")
		}
		return p.started() // the shell starts last
	})
	if errors.Is(err, errCannotRun) {
		facts, err = imageFacts{Problem: "on Kubernetes it needs sh: " + err.Error()}, nil
	} else if err == nil {
		var listing string
		listing, err = e.api.shell(ctx, last.Metadata.Name, listProcesses)
		facts = factsOf(listing, last.statusOf(withArgument).failure())
	}
	if err == nil {
		facts.ID = last.statusOf(mainContainer).ImageID
	}
	return last, facts, err
}

// listProcesses prints each process's folder, name, arguments and variables.
const listProcesses = `for p in /proc/[0-9]*; do
	printf '%s\036' "${p#/proc/}"
	for file in comm cmdline environ; do cat "$p/$file" 2>/dev/null; printf '\036'; done
	printf '\035'
done`

type process struct {
	pid       int
	name      string
	args, env []string
}

// firstProcesses reads the output of listProcesses, and returns the first process of each container.
func firstProcesses(listing string) map[string]process {
	words := func(text string) []string { return strings.Split(strings.TrimSuffix(text, "\x00"), "\x00") }
	first := map[string]process{}
	for entry := range strings.SplitSeq(listing, "\x1d") {
		parts := strings.Split(entry, "\x1e")
		if len(parts) < 4 || parts[2] == "" {
			continue
		}
		p := process{name: strings.TrimSuffix(parts[1], "\n"), args: words(parts[2]), env: words(parts[3])}
		p.pid, _ = strconv.Atoi(parts[0]) // the script's pattern matches only numbers
		for _, pair := range p.env {
			if name, ok := strings.CutPrefix(pair, probeVariable+"="); ok && p.pid <= cmp.Or(first[name].pid, p.pid) {
				first[name] = p
			}
		}
	}
	return first
}

// command returns the arguments without a script's interpreter, which the kernel has put in
// front. The process's name is still the script's, cut to 15 bytes.
func (p process) command() []string {
	for i, word := range p.args[:min(len(p.args), 3)] {
		if name := path.Base(word); name[:min(len(name), 15)] == p.name {
			return p.args[i:]
		}
	}
	return p.args
}

// factsOf works out an image's facts from the output of listProcesses. argumentFailure is why
// the container with probeArgument could not start, or nil.
func factsOf(listing string, argumentFailure error) (facts imageFacts) {
	first := firstProcesses(listing)
	for _, pair := range first[mainContainer].env {
		if name, _, _ := strings.Cut(pair, "="); !slices.Contains([]string{probeVariable, "HOSTNAME", "HOME"}, name) && !strings.HasPrefix(name, "KUBERNETES_") {
			facts.Env = append(facts.Env, pair)
		}
	}
	slices.Sort(facts.Env)
	whole, marked := first[withCommand].command(), first[withArgument].command()
	switch n := len(marked) - 1; {
	case argumentFailure != nil && strings.Contains(argumentFailure.Error(), probeArgument):
		facts.Cmd = whole // with no entrypoint, the runtime takes the argument for a program
	case n > 0 && marked[n] == probeArgument && len(whole) >= n && slices.Equal(whole[:n], marked[:n]):
		facts.Entrypoint, facts.Cmd = whole[:n], whole[n:]
	default:
		facts.Problem = fmt.Sprint("on Kubernetes its entrypoint could not be read: ", cmp.Or(argumentFailure, errors.New("it did not keep running")))
	}
	return facts
}
