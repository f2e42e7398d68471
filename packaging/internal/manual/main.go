// Command manual writes the manual pages and the shell completions from the commands' own help, so
// that they cannot differ from it.
//
//	manual FOLDER_OF_COMMANDS SHARE_FOLDER
package main

import (
	"log"
	"os"
	"path/filepath"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("usage: manual FOLDER_OF_COMMANDS SHARE_FOLDER")
	}
	for _, name := range []string{"gompirun", "gompi"} {
		c, err := describe(filepath.Join(os.Args[1], name))
		if err != nil {
			log.Fatal(err)
		}
		for path, text := range map[string]string{
			"man/man1/" + name + ".1":                     c.page(),
			"bash-completion/completions/" + name:         c.bash(),
			"zsh/site-functions/_" + name:                 c.zsh(),
			"fish/vendor_completions.d/" + name + ".fish": c.fish(),
		} {
			path = filepath.Join(os.Args[2], path)
			if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
				log.Fatal(err)
			}
			if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
				log.Fatal(err)
			}
		}
	}
}
