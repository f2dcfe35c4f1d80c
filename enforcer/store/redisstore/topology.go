package redisstore

import (
	"context"
	"errors"

	"github.com/redis/go-redis/v9"
)

// preferSlots is a hook that has go-redis map a cluster by CLUSTER SLOTS, its
// second choice. CLUSTER SHARDS gives a failed primary no slots. go-redis would
// then send its keys to the other nodes, whose lanes would follow the redirects
// and wait for it too.
type preferSlots struct{}

var errNoShards = errors.New("CLUSTER SHARDS is not used")

func (preferSlots) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, command redis.Cmder) error {
		if _, ok := command.(*redis.ClusterShardsCmd); ok {
			return errNoShards
		}
		return next(ctx, command)
	}
}

func (preferSlots) DialHook(next redis.DialHook) redis.DialHook { return next }

func (preferSlots) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}
