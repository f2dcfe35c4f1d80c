package redisstore

import (
	"embed"

	"github.com/redis/go-redis/v9"
)

//go:embed lua/*.lua
var luaFiles embed.FS

type script struct{ source, sha string }

// With a shebang, Redis refuses a writing script before it starts if memory is
// full or the node is a replica. Without one it would fail half-way. slots.go explains the first flag.
var (
	writingScript  = newScript("#!lua flags=allow-cross-slot-keys\n")
	readOnlyScript = newScript("#!lua flags=no-writes\n")
)

func newScript(source string) script {
	for _, name := range []string{"state", "windows", "buckets", "log", "filter", "penalty", "batch"} {
		text, err := luaFiles.ReadFile("lua/" + name + ".lua")
		if err != nil {
			panic(err)
		}
		source += string(text)
	}
	return script{source: source, sha: redis.NewScript(source).Hash()}
}
