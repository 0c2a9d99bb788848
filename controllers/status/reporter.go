package status

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/warren-mq/warren/api/v1alpha1"
)

// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

const (
	// ReasonRetrying is the reason for an error that is neither Waiting nor Stalled.
	ReasonRetrying = "Retrying"

	// cacheDelay is about how long the cache takes to see a write.
	cacheDelay = 20 * time.Millisecond
	// maxMessage is the most that the API server takes in an event's note.
	maxMessage = 1024
)

// Object is a resource of any of Warren's kinds.
type Object interface {
	client.Object
	CommonStatus() *v1alpha1.Status
}

// Reporter reads resources of one kind and writes their status and finalizers.
// It never writes a spec.
type Reporter struct {
	Client client.Client
	Events events.EventRecorder

	// replaced holds, by key, the resource versions that our own writes made stale.
	replaced sync.Map
}

// Get reads a resource from the cache. It returns Postponed while the cache is
// behind this Reporter's writes, for an old status may look as if it needed no
// change. Give any error of it to Result.
func (r *Reporter) Get(ctx context.Context, key client.ObjectKey, obj Object) error {
	err := r.Client.Get(ctx, key, obj)
	if versions, ok := r.replaced.Load(key); ok && err == nil && versions.(map[string]bool)[obj.GetResourceVersion()] {
		return Postponed(cacheDelay)
	}
	r.replaced.Delete(key)
	return err
}

// SetFinalizer adds or removes a finalizer, if need be, and updates obj from the
// answer. Call it before changing obj's status.
func (r *Reporter) SetFinalizer(ctx context.Context, obj Object, finalizer string, present bool) error {
	if controllerutil.ContainsFinalizer(obj, finalizer) == present {
		return nil
	}
	before := obj.DeepCopyObject().(Object)
	if present {
		controllerutil.AddFinalizer(obj, finalizer)
	} else {
		controllerutil.RemoveFinalizer(obj, finalizer)
	}
	if err := r.Client.Patch(ctx, obj, patchFrom(before)); err != nil {
		obj.SetFinalizers(before.GetFinalizers())
		return err
	}
	r.noteWrite(before, obj)
	return nil
}

// Finish sets obj's conditions from the way its reconcile ended, and writes its
// status if that differs from before's, a copy taken when obj was read.
func (r *Reporter) Finish(ctx context.Context, before, obj Object, ready Ready, err error) (reconcile.Result, error) {
	if errors.As(err, new(Postponed)) || apierrors.IsConflict(err) || ctx.Err() != nil {
		return Result(err)
	}
	// A namespace that refuses new objects is about to delete this one.
	if obj.GetDeletionTimestamp() != nil && err == nil || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return reconcile.Result{}, nil
	}
	setConditions(obj, ready, err)

	// SetFinalizer may have moved obj on.
	before.SetResourceVersion(obj.GetResourceVersion())
	before.SetFinalizers(obj.GetFinalizers())
	before.SetManagedFields(obj.GetManagedFields())
	if !equality.Semantic.DeepEqual(before, obj) {
		if err := r.Client.Status().Patch(ctx, obj, patchFrom(before)); err != nil {
			return Result(client.IgnoreNotFound(err))
		}
		r.noteWrite(before, obj)
		r.announceTrouble(before, obj)
		r.announceUnroutable(before, obj)
	}
	if err == nil {
		return reconcile.Result{RequeueAfter: ready.Recheck}, nil
	}
	return Result(err)
}

// Result is the requeue that an error asks for.
func Result(err error) (reconcile.Result, error) {
	var postponed Postponed
	var known *Error
	switch {
	case errors.As(err, &postponed):
		return reconcile.Result{RequeueAfter: time.Duration(postponed)}, nil
	case errors.As(err, &known):
		return reconcile.Result{RequeueAfter: known.Recheck}, nil
	case apierrors.IsConflict(err):
		return reconcile.Result{RequeueAfter: cacheDelay}, nil
	case errors.Is(err, context.Canceled):
		return reconcile.Result{}, nil
	default:
		return reconcile.Result{}, err
	}
}

// Warn records a Warning event.
func (r *Reporter) Warn(obj Object, reason, message string) {
	r.Events.Eventf(obj, nil, corev1.EventTypeWarning, reason, "Reconcile", "%s", shorten(message))
}

// announced are the conditions that get a Warning event when they appear, or their message changes.
var announced = []string{v1alpha1.ConditionStalled, v1alpha1.ConditionDeadLettersWaiting, v1alpha1.ConditionDueMessagesWaiting, v1alpha1.ConditionDamaged}

func (r *Reporter) announceTrouble(before, obj Object) {
	for _, kind := range announced {
		was := meta.FindStatusCondition(before.CommonStatus().Conditions, kind)
		is := meta.FindStatusCondition(obj.CommonStatus().Conditions, kind)
		if is != nil && (was == nil || was.Message != is.Message) {
			r.Warn(obj, is.Reason, is.Message)
		}
	}
}

// noteWrite needs no lock on the inner map: one key has one reconcile at a time.
func (r *Reporter) noteWrite(before, after Object) {
	if before.GetResourceVersion() != after.GetResourceVersion() {
		versions, _ := r.replaced.LoadOrStore(client.ObjectKeyFromObject(before), map[string]bool{})
		versions.(map[string]bool)[before.GetResourceVersion()] = true
	}
}

// patchFrom locks on the version read, so a write never lands on a namesake.
func patchFrom(before Object) client.Patch {
	return client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})
}

func setConditions(obj Object, ready Ready, err error) {
	status := obj.CommonStatus()
	status.ObservedGeneration = obj.GetGeneration()

	reason, message := ready.Reason, ready.Message
	readiness, trouble := metav1.ConditionTrue, ""
	if err != nil {
		reason, message = ReasonRetrying, err.Error()
		readiness, trouble = metav1.ConditionFalse, v1alpha1.ConditionReconciling
	}
	if known := new(Error); errors.As(err, &known) {
		reason = known.Reason
		if known.Stalled {
			trouble = v1alpha1.ConditionStalled
		}
	}

	set := func(kind string, value metav1.ConditionStatus) {
		meta.SetStatusCondition(&status.Conditions, metav1.Condition{
			Type: kind, Status: value, Reason: reason, Message: shorten(message), ObservedGeneration: obj.GetGeneration(),
		})
	}
	set(v1alpha1.ConditionReady, readiness)
	for _, kind := range []string{v1alpha1.ConditionReconciling, v1alpha1.ConditionStalled} {
		if kind == trouble {
			set(kind, metav1.ConditionTrue)
		} else {
			meta.RemoveStatusCondition(&status.Conditions, kind)
		}
	}
}

// shorten also drops broken UTF-8, which would be stored changed and so never compare equal.
func shorten(message string) string {
	if len(message) > maxMessage {
		message = message[:maxMessage-len("…")] + "…"
	}
	return strings.ToValidUTF8(message, "")
}
