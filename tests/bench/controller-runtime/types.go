package main

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var groupVersion = schema.GroupVersion{Group: "scheduler.kalypso.io", Version: "v1alpha1"}

type Workload struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		ConfigSchemas     []string `json:"configSchemas,omitempty"`
		DeploymentTargets []Entry  `json:"deploymentTargets,omitempty"`
	} `json:"spec"`
	Status struct {
		Conditions []metav1.Condition `json:"conditions,omitempty"`
	} `json:"status"`
}

type Entry struct {
	Name          string            `json:"name"`
	Environment   string            `json:"environment"`
	Manifests     map[string]string `json:"manifests"`
	Labels        map[string]string `json:"labels,omitempty"`
	ConfigSchemas []string          `json:"configSchemas,omitempty"`
}

type DeploymentTarget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              TargetSpec `json:"spec"`
}

type TargetSpec struct {
	Environment   string            `json:"environment"`
	Manifests     map[string]string `json:"manifests"`
	ConfigSchemas []string          `json:"configSchemas,omitempty"`
}

type WorkloadRegistration struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Workspace string `json:"workspace,omitempty"`
	} `json:"spec"`
}

func (in *Workload) DeepCopyObject() runtime.Object {
	out := *in
	in.DeepCopyInto(&out.ObjectMeta)
	out.Spec.ConfigSchemas = slices.Clone(in.Spec.ConfigSchemas)
	out.Spec.DeploymentTargets = slices.Clone(in.Spec.DeploymentTargets)
	for i := range out.Spec.DeploymentTargets {
		entry := &out.Spec.DeploymentTargets[i]
		entry.Manifests = maps.Clone(entry.Manifests)
		entry.Labels = maps.Clone(entry.Labels)
		entry.ConfigSchemas = slices.Clone(entry.ConfigSchemas)
	}
	out.Status.Conditions = slices.Clone(in.Status.Conditions)
	return &out
}

func (in *DeploymentTarget) DeepCopyObject() runtime.Object {
	out := *in
	in.DeepCopyInto(&out.ObjectMeta)
	out.Spec.Manifests = maps.Clone(in.Spec.Manifests)
	out.Spec.ConfigSchemas = slices.Clone(in.Spec.ConfigSchemas)
	return &out
}

func (in *WorkloadRegistration) DeepCopyObject() runtime.Object {
	out := *in
	in.DeepCopyInto(&out.ObjectMeta)
	return &out
}

type object[T any] interface {
	*T
	runtime.Object
}

// List stands for the three list types that a code generator would write.
type List[T any, P object[T]] struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []T `json:"items"`
}

func (in *List[T, P]) DeepCopyObject() runtime.Object {
	out := *in
	out.Items = make([]T, len(in.Items))
	for i := range in.Items {
		out.Items[i] = *P(&in.Items[i]).DeepCopyObject().(P)
	}
	return &out
}

type (
	WorkloadList     = List[Workload, *Workload]
	TargetList       = List[DeploymentTarget, *DeploymentTarget]
	RegistrationList = List[WorkloadRegistration, *WorkloadRegistration]
)

func addTypes(scheme *runtime.Scheme) {
	scheme.AddKnownTypes(groupVersion, &Workload{}, &DeploymentTarget{}, &WorkloadRegistration{})
	scheme.AddKnownTypeWithName(groupVersion.WithKind("WorkloadList"), &WorkloadList{})
	scheme.AddKnownTypeWithName(groupVersion.WithKind("DeploymentTargetList"), &TargetList{})
	scheme.AddKnownTypeWithName(groupVersion.WithKind("WorkloadRegistrationList"), &RegistrationList{})
	metav1.AddToGroupVersion(scheme, groupVersion)
}
