package testenv

import (
	"context"
	"crypto/rand"
	"slices"

	"github.com/redis/go-redis/v9"
)

// Flavor is a server that speaks Redis's protocol, by its name in bin/servers.
type Flavor string

// The servers that Weir supports.
const (
	Redis8 Flavor = "redis-server"
	Redis7 Flavor = "redis-server-7.0"
	Valkey Flavor = "valkey-server"
)

// Redis is one server. It saves nothing, so a Restart empties it.
type Redis struct {
	*Process
	Addr string
	// URL is the value for --redis.
	URL string
	// Client has every right. It is for the test's own set-up and inspection.
	Client *redis.Client
}

// StartRedis starts Redis 8.8, with extra arguments such as "--maxmemory", "8mb".
func StartRedis(t T, args ...string) *Redis {
	t.Helper()
	return Redis8.Start(t, args...)
}

// Start starts a server of this flavor.
func (f Flavor) Start(t T, args ...string) *Redis {
	t.Helper()
	return f.start(t, &redis.Options{Addr: FreeAddr(t)}, "", args...)
}

// start runs a server that a client with these options can reach.
func (f Flavor) start(t T, options *redis.Options, config string, args ...string) *Redis {
	t.Helper()
	r := &Redis{Addr: options.Addr, URL: "redis://" + options.Addr}
	ports := []string{"--port", Port(r.Addr)}
	if options.TLSConfig != nil {
		r.URL, ports = "rediss://"+r.Addr, []string{"--port", "0", "--tls-port", Port(r.Addr)}
	}
	options.ReadTimeout = Patience
	r.Client = redis.NewClient(options)
	t.Cleanup(func() { _ = r.Client.Close() })

	// Sentinel needs a file that it can rewrite. Replicas need not wait for others to join a sync.
	file := WriteFile(t, "redis.conf", "bind 127.0.0.1\nsave \"\"\nrepl-diskless-sync-delay 0\n"+config)
	r.Process = Start(t, Command{
		Path: Program(t, string(f)),
		Args: slices.Concat([]string{file}, ports, args),
		Ready: func() error {
			// Dialing first keeps go-redis from logging, and from backing off.
			if err := Listening(r.Addr)(); err != nil {
				return err
			}
			err := r.Client.Ping(context.Background()).Err()
			if redis.IsAuthError(err) {
				return nil
			}
			return err
		},
	})
	return r
}

// SecureRedis is a server that wants TLS, a client certificate and an ACL user.
type SecureRedis struct {
	*Redis
	// Username is the ACL user whose credentials are in the files.
	Username                   string
	UsernameFile, PasswordFile string
	CAFile, CertFile, KeyFile  string
}

// StartSecureRedis starts Redis 8.8 with a user that has these ACL rules, such as "~weir:*", "+@all".
func StartSecureRedis(t T, rules ...string) *SecureRedis {
	t.Helper()
	const username = "weir"
	ca := NewCA(t)
	server, client := ca.Issue(t, "redis"), ca.Issue(t, username)
	password, adminPassword := rand.Text(), rand.Text()
	args := append([]string{
		"--tls-ca-cert-file", ca.CertFile, "--tls-cert-file", server.CertFile, "--tls-key-file", server.KeyFile,
		"--requirepass", adminPassword, "--user", username, "on", ">" + password,
	}, rules...)
	return &SecureRedis{
		Redis:        Redis8.start(t, &redis.Options{Addr: FreeAddr(t), Password: adminPassword, TLSConfig: ca.ClientConfig(t)}, "", args...),
		Username:     username,
		UsernameFile: WriteFile(t, "username", username+"\n"),
		PasswordFile: WriteFile(t, "password", password+"\n"),
		CAFile:       ca.CertFile,
		CertFile:     client.CertFile,
		KeyFile:      client.KeyFile,
	}
}
