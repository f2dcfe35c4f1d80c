package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"
)

// enforcerLabels are those that the chart gives the enforcers' pods.
const enforcerLabels = "app.kubernetes.io/name=weir,app.kubernetes.io/component=enforcer"

// ReadyEnforcer picks a pod. Any will do, since they share their counters.
func (c *Cluster) ReadyEnforcer(ctx context.Context) (types.NamespacedName, error) {
	pods, err := c.core.Pods(c.system).List(ctx, metav1.ListOptions{LabelSelector: enforcerLabels})
	if err != nil {
		return types.NamespacedName{}, fmt.Errorf("finding an enforcer to port-forward to: %w", err)
	}
	for i := range pods.Items {
		pod := &pods.Items[i]
		if pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(condition corev1.PodCondition) bool {
			return condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue
		}) {
			return types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}, nil
		}
	}
	return types.NamespacedName{}, fmt.Errorf("namespace %s has no ready pod with the labels %s: see --system-namespace and --pod", c.system, enforcerLabels)
}

// Forward connects to a port on a pod's loopback. Unlike kubectl port-forward,
// it opens no local port, which every user of this machine could reach.
func (c *Cluster) Forward(ctx context.Context, pod types.NamespacedName, port uint16) (io.ReadWriteCloser, error) {
	type outcome struct {
		tunnel *tunnel
		err    error
	}
	// client-go's dialers take no context.
	done := make(chan outcome)
	go func() {
		t, err := c.openTunnel(pod, port)
		select {
		case done <- outcome{t, err}:
		case <-ctx.Done():
			if err == nil {
				_ = t.Close()
			}
		}
	}()
	var o outcome
	select {
	case o = <-done:
	case <-ctx.Done():
		o.err = context.Cause(ctx)
	}
	if o.err != nil {
		return nil, fmt.Errorf("port-forward to pod %s: %w", pod, o.err)
	}
	return o.tunnel, nil
}

// dialer tries a WebSocket, which more proxies carry, and then SPDY, as kubectl does.
func (c *Cluster) dialer(pod types.NamespacedName) (httpstream.Dialer, error) {
	request := c.core.RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("portforward")
	if err := request.Error(); err != nil {
		return nil, err
	}
	websocket, err := portforward.NewSPDYOverWebsocketDialerForStreaming(request.URL(), c.config)
	if err != nil {
		return nil, err
	}
	transport, upgrader, err := spdy.RoundTripperFor(c.config)
	if err != nil {
		return nil, err
	}
	plain := spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, request.URL())
	return portforward.NewFallbackDialerForStreaming(websocket, plain, func(err error) bool {
		return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
	}), nil
}

// tunnel is one forwarded connection: a stream of data, and one on which the kubelet says why that ended.
type tunnel struct {
	httpstream.Connection
	data, reason httpstream.Stream
}

func (c *Cluster) openTunnel(pod types.NamespacedName, port uint16) (*tunnel, error) {
	dialer, err := c.dialer(pod)
	if err != nil {
		return nil, err
	}
	t := new(tunnel)
	if t.Connection, _, err = dialer.Dial(portforward.PortForwardProtocolV1Name); err != nil {
		return nil, err
	}
	stream := func(kind string) (httpstream.Stream, error) {
		headers := http.Header{}
		headers.Set(corev1.StreamType, kind)
		headers.Set(corev1.PortHeader, strconv.Itoa(int(port)))
		headers.Set(corev1.PortForwardRequestIDHeader, "0")
		return t.CreateStream(headers)
	}
	if t.reason, err = stream(corev1.StreamTypeError); err == nil {
		t.data, err = stream(corev1.StreamTypeData)
	}
	if err != nil {
		return nil, errors.Join(err, t.Close())
	}
	return t, nil
}

func (t *tunnel) Write(p []byte) (int, error) {
	n, err := t.data.Write(p)
	return n, t.explain(err)
}

func (t *tunnel) Read(p []byte) (int, error) {
	n, err := t.data.Read(p)
	return n, t.explain(err)
}

// explain replaces the end of the data with the kubelet's reason for it, such as a port that nothing listens on.
func (t *tunnel) explain(err error) error {
	if err == nil {
		return nil
	}
	if reason, _ := io.ReadAll(io.LimitReader(t.reason, 4<<10)); len(reason) > 0 {
		return errors.New(string(reason))
	}
	return err
}
