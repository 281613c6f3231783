package kubernetes

import "time"

// These types have the fields of the Kubernetes API that the engine uses.

type metadata struct {
	Name              string            `json:"name,omitzero"`
	GenerateName      string            `json:"generateName,omitzero"`
	UID               string            `json:"uid,omitzero"`
	ResourceVersion   string            `json:"resourceVersion,omitzero"`
	Labels            map[string]string `json:"labels,omitzero"`
	Annotations       map[string]string `json:"annotations,omitzero"`
	OwnerReferences   []ownerReference  `json:"ownerReferences,omitzero"`
	CreationTimestamp time.Time         `json:"creationTimestamp,omitzero"`
	DeletionTimestamp time.Time         `json:"deletionTimestamp,omitzero"`
}

type ownerReference struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Name       string `json:"name"`
	UID        string `json:"uid"`
}

type list[T any] struct {
	Metadata metadata
	Items    []T
}

// status is the body of a refusal, and the outcome of a command.
type status struct {
	Status, Message string
	Details         struct {
		Causes []struct{ Reason, Message string }
	}
}

type event struct{ Reason, Message string }

type secret struct {
	Metadata  metadata          `json:"metadata"`
	Immutable bool              `json:"immutable"`
	Data      map[string][]byte `json:"data"`
}

type job struct {
	Metadata metadata `json:"metadata"`
	Spec     struct {
		Parallelism             int `json:"parallelism"`
		BackoffLimit            int `json:"backoffLimit"`
		ActiveDeadlineSeconds   int `json:"activeDeadlineSeconds"`
		TTLSecondsAfterFinished int `json:"ttlSecondsAfterFinished"`
		Template                pod `json:"template"`
	} `json:"spec"`
	Status struct{ Conditions []condition } `json:"status,omitzero"`
}

type condition struct{ Type, Status, Reason, Message string }

type pod struct {
	Metadata metadata  `json:"metadata"`
	Spec     podSpec   `json:"spec"`
	Status   podStatus `json:"status,omitzero"`
}

type podSpec struct {
	Containers                    []podContainer `json:"containers"`
	InitContainers                []podContainer `json:"initContainers,omitzero"`
	Volumes                       []volume       `json:"volumes,omitzero"`
	RestartPolicy                 string         `json:"restartPolicy"`
	TerminationGracePeriodSeconds int            `json:"terminationGracePeriodSeconds"`
	AutomountServiceAccountToken  bool           `json:"automountServiceAccountToken"`
	EnableServiceLinks            bool           `json:"enableServiceLinks"`
	ShareProcessNamespace         bool           `json:"shareProcessNamespace,omitzero"`
	HostIPC                       bool           `json:"hostIPC,omitzero"`
	Hostname                      string         `json:"hostname,omitzero"`
	HostAliases                   []hostEntry    `json:"hostAliases,omitzero"`
	SecurityContext               struct {
		Sysctls []sysctl `json:"sysctls"`
	} `json:"securityContext,omitzero"`
	NodeSelector map[string]string `json:"nodeSelector,omitzero"`
}

type sysctl struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

type hostEntry struct {
	IP        string   `json:"ip"`
	Hostnames []string `json:"hostnames"`
}

type podContainer struct {
	Name            string          `json:"name"`
	Image           string          `json:"image"`
	ImagePullPolicy string          `json:"imagePullPolicy"`
	Command         []string        `json:"command,omitzero"`
	Args            []string        `json:"args,omitzero"`
	WorkingDir      string          `json:"workingDir,omitzero"`
	Env             []variable      `json:"env,omitzero"`
	Stdin           bool            `json:"stdin,omitzero"`
	TTY             bool            `json:"tty,omitzero"`
	VolumeMounts    []volumeMount   `json:"volumeMounts,omitzero"`
	Resources       resources       `json:"resources,omitzero"`
	SecurityContext securityContext `json:"securityContext,omitzero"`
	ReadinessProbe  probe           `json:"readinessProbe,omitzero"`

	TerminationMessagePolicy string `json:"terminationMessagePolicy,omitzero"`
}

type variable struct {
	Name      string `json:"name"`
	Value     string `json:"value,omitzero"`
	ValueFrom struct {
		SecretKeyRef struct {
			Name string `json:"name"`
			Key  string `json:"key"`
		} `json:"secretKeyRef,omitzero"`
		FieldRef fieldRef `json:"fieldRef,omitzero"`
	} `json:"valueFrom,omitzero"`
}

type resources struct {
	Limits   map[string]string `json:"limits,omitzero"`
	Requests map[string]string `json:"requests,omitzero"`
}

type securityContext struct {
	RunAsUser              *int `json:"runAsUser,omitzero"`
	RunAsGroup             *int `json:"runAsGroup,omitzero"`
	Privileged             bool `json:"privileged,omitzero"`
	ReadOnlyRootFilesystem bool `json:"readOnlyRootFilesystem,omitzero"`
	Capabilities           struct {
		Add  []string `json:"add,omitzero"`
		Drop []string `json:"drop,omitzero"`
	} `json:"capabilities,omitzero"`
}

type probe struct {
	Exec struct {
		Command []string `json:"command"`
	} `json:"exec"`
	PeriodSeconds    int `json:"periodSeconds"`
	TimeoutSeconds   int `json:"timeoutSeconds"`
	FailureThreshold int `json:"failureThreshold"`
}

type volume struct {
	Name        string       `json:"name"`
	EmptyDir    *emptyDir    `json:"emptyDir,omitzero"`
	DownwardAPI *downwardAPI `json:"downwardAPI,omitzero"`
	Secret      struct {
		SecretName string `json:"secretName"`
	} `json:"secret,omitzero"`
}

type downwardAPI struct {
	DefaultMode int            `json:"defaultMode"`
	Items       []downwardFile `json:"items"`
}

type downwardFile struct {
	Path     string   `json:"path"`
	FieldRef fieldRef `json:"fieldRef"`
}

type fieldRef struct {
	FieldPath string `json:"fieldPath"`
}

type emptyDir struct {
	Medium    string `json:"medium,omitzero"`
	SizeLimit string `json:"sizeLimit,omitzero"`
}

type volumeMount struct {
	Name      string `json:"name"`
	MountPath string `json:"mountPath"`
	SubPath   string `json:"subPath,omitzero"`
}

type podStatus struct {
	Phase, Reason, Message string
	PodIP                  string
	Conditions             []condition

	InitContainerStatuses, ContainerStatuses, EphemeralContainerStatuses []containerStatus
}

type containerStatus struct {
	Name, ImageID string
	Ready         bool
	State         struct {
		Waiting    struct{ Reason, Message string }
		Running    *struct{ StartedAt time.Time }
		Terminated *termination
	}
}

type termination struct {
	ExitCode              int
	Reason, Message       string
	StartedAt, FinishedAt time.Time
}
