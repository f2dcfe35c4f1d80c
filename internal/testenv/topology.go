package testenv

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
)

// failoverMillis is how long a node is silent before its peers give it up.
const failoverMillis = "2000"

// Cluster is a Redis Cluster of three shards.
type Cluster struct {
	// Primaries hold a third of the slots each, in order, until a test moves them.
	Primaries []*Redis
	// Replicas[i] follows Primaries[i].
	Replicas []*Redis
	// URL is the value for --redis. It names every primary.
	URL    string
	Client *redis.ClusterClient
}

// StartCluster starts three primaries, each with the extra arguments.
// The other shards go on serving when one is down.
func StartCluster(t T, args ...string) *Cluster {
	t.Helper()
	return Redis8.StartCluster(t, args...)
}

// StartCluster starts a cluster of this flavor.
func (f Flavor) StartCluster(t T, args ...string) *Cluster {
	t.Helper()
	return f.startCluster(t, 0, args)
}

// StartReplicatedCluster is StartCluster with a replica, ready to take over, for each primary.
func StartReplicatedCluster(t T, args ...string) *Cluster {
	t.Helper()
	return Redis8.startCluster(t, shards, args)
}

const shards, slots = 3, 16384

func (f Flavor) startCluster(t T, replicas int, args []string) *Cluster {
	t.Helper()
	ctx := context.Background()
	nodes := make([]*Redis, shards+replicas)
	for i := range nodes {
		bus := Port(FreeAddr(t))
		node := f.Start(t, slices.Concat([]string{
			"--cluster-enabled", "yes", "--cluster-port", bus, "--cluster-node-timeout", failoverMillis,
			"--cluster-require-full-coverage", "no", "--cluster-replica-validity-factor", "0",
		}, args)...)
		Must(t, node.Client.Do(ctx, "cluster", "set-config-epoch", i+1).Err())
		if i < shards {
			Must(t, node.Client.Do(ctx, "cluster", "addslotsrange", i*slots/shards, (i+1)*slots/shards-1).Err())
		}
		for _, peer := range nodes[:i] {
			Must(t, peer.Client.Do(ctx, "cluster", "meet", "127.0.0.1", Port(node.Addr), bus).Err())
		}
		nodes[i] = node
	}

	c := &Cluster{Primaries: nodes[:shards:shards], Replicas: nodes[shards:]}
	for i, replica := range c.Replicas {
		id := c.Primaries[i].Client.ClusterMyID(ctx).Val()
		Eventually(t, func() error { return replica.Client.ClusterReplicate(ctx, id).Err() })
		awaitSync(t, replica)
	}
	for _, node := range nodes {
		Eventually(t, func() error {
			if following := strings.Count(node.Client.ClusterNodes(ctx).Val(), "slave"); following != replicas {
				return fmt.Errorf("%s knows %d replicas of %d", node.Addr, following, replicas)
			}
			return shows(node.Client.ClusterInfo(ctx), "cluster_state:ok", "cluster_slots_ok:"+strconv.Itoa(slots))
		})
	}

	addrs := []string{nodes[0].Addr, nodes[1].Addr, nodes[2].Addr}
	c.URL = "redis://" + addrs[0] + "?addr=" + addrs[1] + "&addr=" + addrs[2]
	c.Client = redis.NewClusterClient(&redis.ClusterOptions{Addrs: addrs, ReadTimeout: Patience})
	t.Cleanup(func() { _ = c.Client.Close() })
	return c
}

// MoveSlots gives the first so many slots of the first primary to the second, key by key.
// It calls meanwhile when the slots have been marked, and again when the keys have moved.
func (c *Cluster) MoveSlots(t T, n int, meanwhile func()) {
	t.Helper()
	ctx, from, to := context.Background(), c.Primaries[0], c.Primaries[1]
	fromID, toID := from.Client.ClusterMyID(ctx).Val(), to.Client.ClusterMyID(ctx).Val()
	eachSlot := func(node *Redis, command func(redis.Pipeliner, int)) []redis.Cmder {
		pipeline := node.Client.Pipeline()
		for slot := range n {
			command(pipeline, slot)
		}
		replies, err := pipeline.Exec(ctx)
		Must(t, err)
		return replies
	}
	setSlots := func(node *Redis, state, id string) {
		eachSlot(node, func(p redis.Pipeliner, slot int) { p.Do(ctx, "cluster", "setslot", slot, state, id) })
	}

	setSlots(to, "importing", fromID)
	setSlots(from, "migrating", toID)
	meanwhile()
	for _, keys := range eachSlot(from, func(p redis.Pipeliner, slot int) { p.ClusterGetKeysInSlot(ctx, slot, 100) }) {
		for _, key := range keys.(*redis.StringSliceCmd).Val() {
			Must(t, from.Client.Migrate(ctx, "127.0.0.1", Port(to.Addr), key, 0, Patience).Err())
		}
	}
	meanwhile()
	setSlots(to, "node", toID)
	setSlots(from, "node", toID)
}

// SentinelName is the name under which a Sentinel knows its primary.
const SentinelName = "weir"

// Sentinel is a primary and its replica, watched by one sentinel.
type Sentinel struct {
	Sentinel, Primary, Replica *Redis
	// URL is the value for --redis.
	URL string
}

// StartSentinel starts the three servers, and returns once a failover is possible.
// The extra arguments go to the primary and the replica.
func StartSentinel(t T, args ...string) *Sentinel {
	t.Helper()
	s := &Sentinel{Primary: StartRedis(t, args...)}
	s.Replica = StartRedis(t, slices.Concat([]string{"--replicaof", "127.0.0.1", Port(s.Primary.Addr)}, args)...)
	awaitSync(t, s.Replica)

	config := fmt.Sprintf("sentinel monitor %[1]s 127.0.0.1 %[2]s 1\nsentinel down-after-milliseconds %[1]s %[3]s\nsentinel failover-timeout %[1]s 5000\n",
		SentinelName, Port(s.Primary.Addr), failoverMillis)
	s.Sentinel = Redis8.start(t, &redis.Options{Addr: FreeAddr(t)}, config, "--sentinel")
	s.URL = s.Sentinel.URL + "?master_name=" + SentinelName

	client := redis.NewSentinelClient(&redis.Options{Addr: s.Sentinel.Addr})
	defer client.Close()
	Eventually(t, func() error {
		replicas, err := client.Replicas(context.Background(), SentinelName).Result()
		if err == nil && (len(replicas) == 0 || replicas[0]["master-link-status"] != "ok") {
			return fmt.Errorf("the sentinel knows no healthy replica: %v", replicas)
		}
		return err
	})
	return s
}

func awaitSync(t T, replica *Redis) {
	t.Helper()
	Eventually(t, func() error {
		return shows(replica.Client.Info(context.Background(), "replication"), "master_link_status:up")
	})
}

// shows reports which of the fields an INFO reply lacks.
func shows(reply *redis.StringCmd, fields ...string) error {
	info, err := reply.Result()
	if err != nil {
		return err
	}
	for _, field := range fields {
		if !strings.Contains(info, field) {
			return fmt.Errorf("no %s in:\n%s", field, info)
		}
	}
	return nil
}
