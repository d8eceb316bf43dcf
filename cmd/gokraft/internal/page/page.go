// Package page is the web page that draws a cluster beside its timeline: live, or as the recording of a lesson.
package page

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"strings"

	"github.com/gokraft/gokraft/cmd/gokraft/internal/scene"
)

//go:embed web
var web embed.FS

// Recording is what a page holds. If it has no Steps, the page asks its server for them.
type Recording struct {
	Title string       `json:"title"`
	Steps []scene.Step `json:"steps"`
}

// HTML returns the whole page as one file. Its policy lets no other script run, and nothing load from elsewhere.
func (r Recording) HTML() ([]byte, error) {
	recording, err := json.Marshal(r) // it escapes '<', so no text can end the element that holds it
	style := join("page.css")
	script := join("dom.js", "sources.js", "nodes.js", "controllers.js", "partitions.js", "traffic.js", "questions.js", "timeline.js", "main.js")
	policy := fmt.Sprintf("default-src 'none'; connect-src 'self'; img-src data:; base-uri 'none'; style-src %s; script-src %s", digest(style), digest(script))
	// With html/template the linker would keep every method of every type, and each controller would carry them.
	return []byte(strings.NewReplacer(
		"{{title}}", html.EscapeString(r.Title), "{{recording}}", string(recording), "{{policy}}", policy, "{{style}}", style, "{{script}}", script,
	).Replace(join("page.html"))), err
}

func join(names ...string) string {
	var text bytes.Buffer
	for _, name := range names {
		content, _ := web.ReadFile("web/" + name) // This cannot fail, since the file is embedded.
		// A browser hashes the text without the carriage returns that Git adds on Windows.
		text.Write(bytes.ReplaceAll(content, []byte("\r"), nil))
	}
	return text.String()
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
