package main

import (
	"context"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	fluxName      = "kustomize.toolkit.fluxcd.io/name"
	fluxNamespace = "kustomize.toolkit.fluxcd.io/namespace"
)

// Fanout follows workload-fanout's rules for valid Workloads. It leaves out their validation,
// which only makes it cheaper.
type Fanout struct {
	client.Client
}

func (f *Fanout) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var workload Workload
	if err := f.Get(ctx, request.NamespacedName, &workload); err != nil || workload.DeletionTimestamp != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	wanted, err := f.wanted(ctx, &workload)
	if err != nil {
		return ctrl.Result{}, err
	}
	var owned TargetList
	err = f.List(ctx, &owned, client.InNamespace(workload.Namespace), client.MatchingFields{byOwner: string(workload.UID)})
	if err != nil {
		return ctrl.Result{}, err
	}
	for i := range owned.Items {
		if err := f.repair(ctx, &owned.Items[i], wanted[owned.Items[i].Name]); err != nil {
			return ctrl.Result{}, err
		}
		delete(wanted, owned.Items[i].Name)
	}
	for _, target := range wanted {
		if err := f.Create(ctx, target); err != nil {
			return ctrl.Result{}, err
		}
	}
	return ctrl.Result{}, f.markReady(ctx, &workload)
}

func (f *Fanout) wanted(ctx context.Context, workload *Workload) (map[string]*DeploymentTarget, error) {
	var registration WorkloadRegistration
	if flux := workload.Labels[fluxName]; flux != "" {
		key := client.ObjectKey{Namespace: workload.Namespace, Name: strings.TrimPrefix(flux, workload.Namespace+"-")}
		if err := f.Get(ctx, key, &registration); err != nil {
			return nil, err
		}
	}
	owner := metav1.NewControllerRef(workload, groupVersion.WithKind("Workload"))
	wanted := map[string]*DeploymentTarget{}
	for _, entry := range workload.Spec.DeploymentTargets {
		if entry.Environment != workload.Namespace {
			continue
		}
		labels := map[string]string{}
		maps.Copy(labels, entry.Labels)
		maps.Copy(labels, workload.Labels)
		delete(labels, fluxName)
		delete(labels, fluxNamespace)
		labels["workload"], labels["workspace"] = workload.Name, registration.Spec.Workspace
		name := workload.Name + "-" + entry.Name
		wanted[name] = &DeploymentTarget{
			ObjectMeta: metav1.ObjectMeta{Namespace: workload.Namespace, Name: name, Labels: labels, OwnerReferences: []metav1.OwnerReference{*owner}},
			Spec:       TargetSpec{entry.Environment, maps.Clone(entry.Manifests), slices.Concat(entry.ConfigSchemas, workload.Spec.ConfigSchemas)},
		}
	}
	return wanted, nil
}

func same(live, wanted *DeploymentTarget) bool {
	return maps.Equal(live.Labels, wanted.Labels) &&
		live.Spec.Environment == wanted.Spec.Environment &&
		maps.Equal(live.Spec.Manifests, wanted.Spec.Manifests) &&
		slices.Equal(live.Spec.ConfigSchemas, wanted.Spec.ConfigSchemas)
}

func (f *Fanout) repair(ctx context.Context, live, wanted *DeploymentTarget) error {
	if wanted == nil {
		return client.IgnoreNotFound(f.Delete(ctx, live))
	}
	if same(live, wanted) {
		return nil
	}
	repaired := live.DeepCopyObject().(*DeploymentTarget)
	repaired.Labels, repaired.Spec = wanted.Labels, wanted.Spec
	return f.Update(ctx, repaired)
}

func (f *Fanout) markReady(ctx context.Context, cached *Workload) error {
	conditions := slices.Clone(cached.Status.Conditions)
	ready := metav1.Condition{Type: "Ready", Status: metav1.ConditionTrue, Reason: "DeploymentTargetsCreated", ObservedGeneration: cached.Generation}
	if !meta.SetStatusCondition(&conditions, ready) {
		return nil
	}
	workload := cached.DeepCopyObject().(*Workload)
	workload.Status.Conditions = conditions
	return f.Status().Update(ctx, workload)
}

func (f *Fanout) drifted(ctx context.Context, target *DeploymentTarget) bool {
	var workload Workload
	owner := metav1.GetControllerOfNoCopy(target)
	if owner == nil || f.Get(ctx, client.ObjectKey{Namespace: target.Namespace, Name: owner.Name}, &workload) != nil {
		return true
	}
	wanted, err := f.wanted(ctx, &workload)
	return err != nil || wanted[target.Name] == nil || !same(target, wanted[target.Name])
}

func (f *Fanout) usersOf(ctx context.Context, registration client.Object) []ctrl.Request {
	var users WorkloadList
	flux := registration.GetNamespace() + "-" + registration.GetName()
	if err := f.List(ctx, &users, client.InNamespace(registration.GetNamespace()), client.MatchingFields{byRegistration: flux}); err != nil {
		ctrl.Log.Error(err, "cannot find a registration's Workloads")
	}
	requests := make([]ctrl.Request, len(users.Items))
	for i := range users.Items {
		requests[i].NamespacedName = client.ObjectKeyFromObject(&users.Items[i])
	}
	return requests
}
