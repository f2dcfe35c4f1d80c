package controllers

import (
	"context"
	"errors"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

// optionalPoll is how often the controller asks for a kind that it could not watch.
const optionalPoll = 2 * time.Second

// optionalKind is a cache of a kind whose CRD may be installed or removed at any time. While the CRD is
// missing, the kind has no objects. The manager's cache would instead keep a controller from starting.
type optionalKind[T metav1.Object] struct {
	client   dynamic.ResourceInterface
	selector string
	informer toolscache.SharedIndexInformer

	mu sync.Mutex
	// cause is why the kind cannot be watched, or nil.
	cause     error
	listeners []func()
}

// watchOptional caches the objects that match a label selector, which may be empty, while this
// controller leads. The cache holds what convert returns, which must keep the object's name and namespace.
func watchOptional[T metav1.Object](mgr manager.Manager, resource schema.GroupVersionResource, selector string,
	convert func(*unstructured.Unstructured) T,
) (*optionalKind[T], error) {
	client, err := dynamic.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return nil, err
	}
	k := &optionalKind[T]{client: client.Resource(resource), selector: selector}
	k.informer = toolscache.NewSharedIndexInformerWithOptions(
		&toolscache.ListWatch{ListWithContextFunc: k.listOrNone, WatchFuncWithContext: k.watchWhenServed},
		&unstructured.Unstructured{},
		toolscache.SharedIndexInformerOptions{
			ObjectDescription: resource.GroupResource().String(),
			Indexers:          toolscache.Indexers{toolscache.NamespaceIndex: toolscache.MetaNamespaceIndexFunc},
		})
	err = k.informer.SetTransform(func(object any) (any, error) {
		// An informer may pass an object through twice.
		if raw, ok := object.(*unstructured.Unstructured); ok {
			return convert(raw), nil
		}
		return object, nil
	})
	if err != nil {
		return nil, err
	}
	return k, mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		k.informer.RunWithContext(ctx)
		return nil
	}))
}

// isMissing reports whether an error means that the kind has no objects. A right that is
// withdrawn leaves the cache as it is, since the objects are still there.
func (k *optionalKind[T]) isMissing(err error) bool {
	return apierrors.IsNotFound(err) || apierrors.IsForbidden(err) && len(k.informer.GetStore().ListKeys()) == 0
}

func (k *optionalKind[T]) listOrNone(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	options.LabelSelector = k.selector
	list, err := k.client.List(ctx, options)
	if k.isMissing(err) {
		k.setCause(err)
		return &unstructured.UnstructuredList{}, nil
	}
	return list, err
}

func (k *optionalKind[T]) watchWhenServed(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	options.LabelSelector = k.selector
	for {
		w, err := k.client.Watch(ctx, options)
		if err == nil {
			k.setCause(nil)
		}
		if !k.isMissing(err) {
			return w, err
		}
		if options.ResourceVersion != "" || options.SendInitialEvents != nil {
			// The informer answers an error with a list, which empties the cache.
			return nil, err
		}
		// The last list found no kind. A watch from no version begins with every object, so it needs no new list.
		k.setCause(err)
		select {
		case <-ctx.Done():
			return watch.NewEmptyWatch(), nil
		case <-time.After(optionalPoll):
		}
	}
}

func (k *optionalKind[T]) setCause(cause error) {
	k.mu.Lock()
	changed := apierrors.ReasonForError(k.cause) != apierrors.ReasonForError(cause)
	k.cause = cause
	listeners := k.listeners
	k.mu.Unlock()
	if changed {
		for _, listener := range listeners {
			listener()
		}
	}
}

// unavailable returns nil while the kind is watched, and else the API server's
// error: NotFound if the CRD is not installed, or Forbidden if the controller lacks the right.
func (k *optionalKind[T]) unavailable() error {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.cause
}

// get returns the cache's own object, which must not be modified. The same holds for list.
func (k *optionalKind[T]) get(namespace, name string) (T, bool) {
	item, _, _ := k.informer.GetStore().GetByKey(toolscache.NewObjectName(namespace, name).String()) // A store in memory cannot fail.
	object, ok := item.(T)
	return object, ok
}

// list returns a namespace's objects, or with metav1.NamespaceAll every object, in no order.
func (k *optionalKind[T]) list(namespace string) []T {
	var objects []T
	// The index exists, so this cannot fail.
	_ = toolscache.ListAllByNamespace(k.informer.GetIndexer(), namespace, labels.Everything(), func(item any) {
		if object, ok := item.(T); ok {
			objects = append(objects, object)
		}
	})
	return objects
}

// events is a source of the objects' events. Its controller starts once the cache is filled, or the kind is known to be missing.
func (k *optionalKind[T]) events(h handler.TypedEventHandler[T, string]) source.TypedSource[string] {
	// source.TypedInformer would drop the deletion of anything that is not a whole API object.
	start := func(ctx context.Context, q queue) error {
		object := func(item any) T { return item.(T) } //nolint:forcetypeassert // The cache holds nothing else.
		_, err := k.informer.AddEventHandler(toolscache.ResourceEventHandlerDetailedFuncs{
			AddFunc: func(item any, isInitial bool) {
				h.Create(ctx, event.TypedCreateEvent[T]{Object: object(item), IsInInitialList: isInitial}, q)
			},
			UpdateFunc: func(old, item any) {
				h.Update(ctx, event.TypedUpdateEvent[T]{ObjectOld: object(old), ObjectNew: object(item)}, q)
			},
			DeleteFunc: func(item any) {
				if missed, ok := item.(toolscache.DeletedFinalStateUnknown); ok {
					item = missed.Obj
				}
				h.Delete(ctx, event.TypedDeleteEvent[T]{Object: object(item)}, q)
			},
		})
		return err
	}
	return syncingSource{source.TypedFunc[string](start), k.informer}
}

// availability is a source that enqueues keys each time that the answer of unavailable changes.
func (k *optionalKind[T]) availability(keys func(context.Context) []string) source.TypedSource[string] {
	return source.TypedFunc[string](func(ctx context.Context, q queue) error {
		k.mu.Lock()
		defer k.mu.Unlock()
		k.listeners = append(k.listeners, func() {
			for _, key := range keys(ctx) {
				q.Add(key)
			}
		})
		return nil
	})
}

// syncingSource makes a controller wait for an informer.
type syncingSource struct {
	source.TypedSource[string]
	informer toolscache.SharedInformer
}

func (s syncingSource) WaitForSync(ctx context.Context) error {
	if toolscache.WaitForCacheSync(ctx.Done(), s.informer.HasSynced) || errors.Is(ctx.Err(), context.Canceled) {
		return nil
	}
	return ctx.Err()
}
