package controllers

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

// connectsAnnotation names what an object was written for: a Gateway, or for a ReferenceGrant a namespace.
const connectsAnnotation = "weir.dev/connects"

// connectPrefix begins the name of each object that the connector writes, and of the ClusterRoles that own them.
const connectPrefix = "weir-connect-"

// managedSelector finds the objects that the connector may have written.
const managedSelector = managedByLabel + "=" + name

// foreignKind is a kind of another project's, which Weir knows without that project's Go module.
type foreignKind struct {
	schema.GroupVersionKind
	plural string
}

func (k foreignKind) resource() schema.GroupVersionResource {
	return k.GroupVersion().WithResource(k.plural)
}

// problem turns the reason why the kind cannot be watched or written into a connection's problem.
func (k foreignKind) problem(implementation string, err error) string {
	if apierrors.IsNotFound(err) {
		return fmt.Sprintf("the cluster has no CRD %s. Install it, or correct the label %s", k.resource().GroupResource(), enforceLabel)
	}
	return noRights(implementation)
}

// cachedObject is what the connector's caches keep of any object.
type cachedObject struct {
	metav1.ObjectMeta
	// connects is the annotation's value if the connector wrote the object, and is otherwise empty.
	connects string
}

func identityOf(raw *unstructured.Unstructured) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: raw.GetNamespace(), Name: raw.GetName(), UID: raw.GetUID(), ResourceVersion: raw.GetResourceVersion()}
}

func readCachedObject(raw *unstructured.Unstructured) *cachedObject {
	object := &cachedObject{ObjectMeta: identityOf(raw)}
	subject := raw.GetAnnotations()[connectsAnnotation]
	isMarked := raw.GetLabels()[managedByLabel] == name
	// An edit may remove the label or the annotation, and the owner then still tells.
	if slices.ContainsFunc(raw.GetOwnerReferences(), isConnectRole) {
		subject, isMarked = cmp.Or(subject, strings.TrimPrefix(raw.GetName(), connectPrefix)), true
	}
	// A user's copy under another name has all of these too.
	if isMarked && raw.GetName() == objectName(subject) {
		object.connects = subject
	}
	return object
}

func isConnectRole(owner metav1.OwnerReference) bool {
	return owner.Kind == "ClusterRole" && strings.HasPrefix(owner.Name, connectPrefix)
}

// objectName is the name of the object that connects a Gateway or a namespace.
func objectName(subject string) string {
	whole := connectPrefix + subject
	if len(whole) <= validation.DNS1123SubdomainMaxLength {
		return whole
	}
	hash := sha256.Sum256([]byte(subject))
	return fmt.Sprintf("%s-%x", strings.TrimRight(whole[:200], ".-"), hash[:16])
}

// objectWriter writes and deletes one implementation's objects. It never touches one that it did not write.
type objectWriter struct {
	client         client.Client
	events         events.EventRecorder
	implementation string
}

// owner is the ClusterRole that grants the rights to the objects. Kubernetes deletes them with it,
// so uninstalling Weir, or withdrawing the rights, leaves nothing behind and needs no finalizer.
func (w objectWriter) owner(ctx context.Context) (metav1.OwnerReference, error) {
	role := &unstructured.Unstructured{}
	role.SetGroupVersionKind(rbacv1.SchemeGroupVersion.WithKind("ClusterRole"))
	if err := w.client.Get(ctx, client.ObjectKey{Name: connectPrefix + w.implementation}, role); err != nil {
		return metav1.OwnerReference{}, fmt.Errorf("%s (%w)", noRights(w.implementation), err)
	}
	return metav1.OwnerReference{APIVersion: role.GetAPIVersion(), Kind: role.GetKind(), Name: role.GetName(), UID: role.GetUID()}, nil
}

// write makes the object for a subject hold a spec, which is in YAML, and tells the Gateway if that changed it.
// The text of an error serves as the connection's problem.
func (w objectWriter) write(ctx context.Context, gateway *labelledGateway, kind foreignKind, namespace, subject, spec string) error {
	owner, err := w.owner(ctx)
	if err != nil {
		return err
	}
	var object *unstructured.Unstructured
	var generation int64
	// The implementation writes the object's status at the same time.
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		object = kind.object(namespace, objectName(subject))
		_, err := controllerutil.CreateOrUpdate(ctx, w.client, object, func() error {
			generation = object.GetGeneration()
			if object.GetUID() != "" && readCachedObject(object).connects != subject {
				return errors.New("that name is taken by an object that Weir did not write. Rename or delete it")
			}
			object.SetLabels(labels.Merge(object.GetLabels(), labels.Set{managedByLabel: name}))
			object.SetAnnotations(labels.Merge(object.GetAnnotations(), labels.Set{connectsAnnotation: subject}))
			object.SetOwnerReferences([]metav1.OwnerReference{owner})
			var fields map[string]any
			err := yaml.Unmarshal([]byte(spec), &fields)
			object.Object["spec"] = fields
			return err
		})
		return err
	})
	if err != nil {
		return fmt.Errorf("writing the %s %s/%s failed: %w", kind.Kind, namespace, objectName(subject), err)
	}
	if object.GetGeneration() != generation {
		w.events.Eventf(gateway.reference(), nil, corev1.EventTypeNormal, "Connected", "Connect", "Wrote the %s %s/%s.", kind.Kind, namespace, object.GetName())
	}
	return nil
}

// remove deletes an object if the connector wrote it, and nobody has changed it since the cache saw it.
func (w objectWriter) remove(ctx context.Context, kind foreignKind, object *cachedObject) error {
	if object.connects == "" {
		return nil
	}
	err := w.client.Delete(ctx, kind.object(object.Namespace, object.Name), client.Preconditions{ResourceVersion: &object.ResourceVersion})
	// A conflict is a change whose event is on its way.
	if err == nil || apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	return fmt.Errorf("deleting the %s %s/%s: %w", kind.Kind, object.Namespace, object.Name, err)
}

func (k foreignKind) object(namespace, name string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(k.GroupVersionKind)
	object.SetNamespace(namespace)
	object.SetName(name)
	return object
}
