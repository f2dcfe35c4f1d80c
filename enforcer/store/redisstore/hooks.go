package redisstore

import (
	"context"
	"errors"
	"net"

	"github.com/redis/go-redis/v9"

	"github.com/weir-dev/weir/internal/nonblock"
)

// hooks changes two things about go-redis's client for a node.
type hooks struct{}

func (hooks) DialHook(next redis.DialHook) redis.DialHook {
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := next(ctx, network, addr)
		return nonblock.Conn(conn), err
	}
}

var errNoShards = errors.New("CLUSTER SHARDS is not used")

// ProcessHook has go-redis map a cluster by CLUSTER SLOTS, its second choice. CLUSTER
// SHARDS gives a failed primary no slots. go-redis would then send its keys to the
// other nodes, whose lanes would follow the redirects and wait for it too.
func (hooks) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, command redis.Cmder) error {
		if _, ok := command.(*redis.ClusterShardsCmd); ok {
			return errNoShards
		}
		return next(ctx, command)
	}
}

func (hooks) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func withHooks(client *redis.Client) *redis.Client {
	client.AddHook(hooks{})
	return client
}
