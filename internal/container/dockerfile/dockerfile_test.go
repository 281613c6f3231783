package dockerfile_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/zukhruf-testing/zukhruf/internal/container/dockerfile"
)

type prepared struct {
	Text   string
	Images []dockerfile.Image
}

// prepare labels every stage, gives the base named foreign a platform, and replaces the one named old.
func prepare(text string, args map[string]string) (prepared, error) {
	file := dockerfile.Parse(text)
	f := file.Plan("", args, false)
	return prepared{f.Rewrite(func(base dockerfile.Image) dockerfile.Stage {
		return dockerfile.Stage{
			Labels:   map[string]string{"k": "v"},
			Platform: map[string]string{"foreign": "linux/arm64"}[base.Name],
			Base:     map[string]string{"old": "new"}[base.Name],
		}
	}), f.Images}, file.CheckClassic(args)
}

func TestEveryStageIsLabelledAndItsBaseFound(t *testing.T) {
	for name, c := range map[string]struct {
		text string
		want prepared
	}{
		"stages": {
			"FROM a AS One\nRUN x\nfrom one\nFROM scratch",
			prepared{Text: "FROM a AS One\nLABEL k=v\nRUN x\nfrom one\nLABEL k=v\nFROM scratch\nLABEL k=v\n", Images: []dockerfile.Image{{Name: "a"}}},
		},
		"a continued line, as Windows saves it": {
			"\ufeffFROM \\\r\n# why\r\n a\r\nRUN echo \\\r\n FROM b\r\n",
			prepared{Text: "FROM \\\r\n# why\r\n a\r\nLABEL k=v\nRUN echo \\\r\n FROM b\r\n", Images: []dockerfile.Image{{Name: "a"}}},
		},
		"a platform": {
			" from foreign\nFROM --platform=p foreign\n",
			prepared{
				Text:   " from --platform=linux/arm64 foreign\nLABEL k=v\nFROM --platform=p foreign\nLABEL k=v\n",
				Images: []dockerfile.Image{{Name: "foreign"}, {Name: "foreign", Platform: "p"}},
			},
		},
		"a replaced base": {
			"from --platform=p \\\n old as one\n",
			prepared{Text: "FROM --platform=p new as one\nLABEL k=v\n", Images: []dockerfile.Image{{Name: "old", Platform: "p"}}},
		},
		"defaults, and arguments that use others": {
			"ARG V\nARG N\nARG B=${N:-a}:${V:-1}\nFROM $B\n",
			prepared{Text: "ARG V\nARG N\nARG B=${N:-a}:${V:-1}\nFROM $B\nLABEL k=v\n", Images: []dockerfile.Image{{Name: "a:2"}}},
		},
		"an argument that is given but not declared": {
			"FROM a:${V:-1}\n",
			prepared{Text: "FROM a:${V:-1}\nLABEL k=v\n"},
		},
		"another escape": {
			"# escape=`\nFROM `\n a\n",
			prepared{Text: "# escape=`\nFROM `\n a\nLABEL k=v\n", Images: []dockerfile.Image{{Name: "a"}}},
		},
		"arguments": {
			"ARG N=a\nARG V=1\nFROM $N:${V}\nFROM ${X:-b}\n",
			prepared{Text: "ARG N=a\nARG V=1\nFROM $N:${V}\nLABEL k=v\nFROM ${X:-b}\nLABEL k=v\n", Images: []dockerfile.Image{{Name: "a:2"}}},
		},
		"an argument of a stage": {
			"ARG V0=1\nFROM a\nARG V0=3\nFROM b:$V0\n",
			prepared{Text: "ARG V0=1\nFROM a\nLABEL k=v\nARG V0=3\nFROM b:$V0\nLABEL k=v\n", Images: []dockerfile.Image{{Name: "a"}, {Name: "b:1"}}},
		},
		"shifts and quoted text": {
			`RUN echo $((1<<N)) "a <<EOF" --mount`,
			prepared{Text: `RUN echo $((1<<N)) "a <<EOF" --mount` + "\n"},
		},
	} {
		got, err := prepare(c.text, map[string]string{"V": "2"})
		if diff := cmp.Diff(c.want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestTheImagesAreThoseThatTheBuilderWouldPull(t *testing.T) {
	const text = `ARG P=linux/amd64
FROM --platform=$P a AS one
COPY --chown=1 --from=tools:1 /x /x
FROM b AS Two
COPY --from=0 /x /x
COPY --from=ONE /x /x
FROM c
`
	all := []dockerfile.Image{{Name: "a", Platform: "linux/amd64"}, {Name: "tools:1"}, {Name: "b"}, {Name: "c"}}
	for target, want := range map[string][]dockerfile.Image{"": all, "one": all[:2], "two": all[:3]} {
		got := dockerfile.Parse(text).Plan(target, nil, false)
		if diff := cmp.Diff(want, got.Images); diff != "" {
			t.Errorf("the target %q:\n%s", target, diff)
		}
	}
}

func TestWhatNeedsBuildKitIsRefusedByName(t *testing.T) {
	for line, want := range map[string]string{
		"RUN --mount=type=cache,target=/x y": "line 2: RUN --mount needs BuildKit",
		"COPY --from=a --link x y":           "line 2: COPY --link needs BuildKit",
		"RUN <<EOF\nx\nEOF":                  "line 2: a here-document needs BuildKit",
		"COPY <<-'EOF' /x\nEOF":              "line 2: a here-document needs BuildKit",
		"RUN build -arch ${TARGETARCH}":      "line 2: the automatic argument TARGETARCH needs BuildKit",
	} {
		if err := dockerfile.Parse("FROM a\n" + line).CheckClassic(nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", line, err, want)
		}
	}
}

func TestBuildKitNeedsOnlyTheImagesOfTheStagesThatTheTargetUses(t *testing.T) {
	const text = `FROM linter AS lint
FROM a AS base-amd64
FROM b AS base-arm64
FROM c AS tools
FROM --platform=$BUILDPLATFORM d
FROM base-${TARGETARCH} AS build
RUN --mount=type=cache,target=/c --mount=type=bind,from=tools,target=/t <<-'ONE' python3 && cat <<TWO
from os import path
	ONE
FROM nowhere
TWO
COPY --link --from=4 /x /x
COPY --from=e /x /x
`
	plan := dockerfile.Parse(text).Plan("", map[string]string{"TARGETARCH": "arm64", "BUILDPLATFORM": "linux/amd64"}, true)
	want := []dockerfile.Image{{Name: "b"}, {Name: "c"}, {Name: "d", Platform: "linux/amd64"}, {Name: "e"}}
	if diff := cmp.Diff(want, plan.Images); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff(text, plan.Rewrite(func(dockerfile.Image) dockerfile.Stage { return dockerfile.Stage{} })); diff != "" {
		t.Error(diff)
	}
}

func TestTheFrontendIsFoundAndRemoved(t *testing.T) {
	for _, c := range []struct {
		text, frontend string
		standard       bool
		without        string
	}{
		{"# syntax=docker/dockerfile:1\n# escape=`\nFROM a", "docker/dockerfile:1", true, "# escape=`\n\nFROM a"},
		{"# check=skip=all\n#syntax = docker/dockerfile-x\r\nFROM a", "docker/dockerfile-x", false, "# check=skip=all\n\nFROM a"},
		{"FROM a\n# syntax=b\n", "", false, "FROM a\n# syntax=b\n"},
	} {
		frontend, standard := dockerfile.Parse(c.text).Frontend()
		if without := dockerfile.WithoutFrontend(c.text); frontend != c.frontend || standard != c.standard || without != c.without {
			t.Errorf("%q: got %q, %v and %q", c.text, frontend, standard, without)
		}
	}
}
