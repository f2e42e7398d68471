package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestLinksInTheManualLeadSomewhere(t *testing.T) {
	const readme = "../../../README.md"
	var (
		link      = regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]*))?\)`)
		code      = regexp.MustCompile("(?s)```.*?```|`[^`\n]*`")
		heading   = regexp.MustCompile(`(?m)^#+ (.*)$`)
		notAnchor = regexp.MustCompile(`[^\w -]`)
	)
	read := func(path string) string {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	hasAnchor := func(path, anchor string) bool {
		for _, h := range heading.FindAllStringSubmatch(read(path), -1) {
			if strings.ReplaceAll(notAnchor.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-") == anchor {
				return true
			}
		}
		return false
	}
	pages, err := filepath.Glob("../../../docs/*.md")
	if err != nil || len(pages) == 0 {
		t.Fatalf("no pages: %v", err)
	}
	for _, page := range append(pages, "../../../CONTRIBUTING.md", "../../../CHANGELOG.md", "../../../SECURITY.md", readme) {
		if page != readme && !strings.Contains(read(readme), "("+strings.TrimPrefix(page, "../../../")+")") {
			t.Errorf("the README does not list %s", page)
		}
		for _, l := range link.FindAllStringSubmatch(code.ReplaceAllString(read(page), ""), -1) {
			target := page
			if l[1] != "" {
				target = filepath.Join(filepath.Dir(page), l[1])
			}
			if _, err := os.Stat(target); err != nil || l[2] != "" && !hasAnchor(target, l[2]) {
				t.Errorf("%s: the link %s leads nowhere", page, l[0][1:])
			}
		}
	}
}
