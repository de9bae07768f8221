(** * What it means to be the K nearest *)

From KNN Require Export Distance.

(** No item of [near] has a greater key than any item of [far]. *)
Definition all_in_leb {A} (key : A -> nat) (near far : list A) : Prop :=
  forall a b, In a near -> In b far -> key a <= key b.

(** [near] is a choice of the [K] best of [items], or all of them if there are fewer.
    Where keys tie, several choices are valid. *)
Definition IsNearest {A} (key : A -> nat) (K : nat) (items near : list A) : Prop :=
  length near = Nat.min K (length items) /\
  exists far, Permutation items (near ++ far) /\ all_in_leb key near far.

Lemma nearest_of_nothing {A} (key : A -> nat) K : IsNearest key K [] [].
Proof. split; [simpl; lia | now exists []]. Qed.

(** Neither list's order matters. *)
Lemma nearest_perm {A} (key : A -> nat) K items items' near near' :
  IsNearest key K items near -> Permutation items items' -> Permutation near near' ->
  IsNearest key K items' near'.
Proof.
  intros (Hlen & far & Hsplit & Hle) Hitems Hnear. split; [now rewrite <- Hitems, <- Hnear |].
  exists far. split; [now rewrite <- Hitems, <- Hnear |].
  intros a b Ha. apply Hle. now rewrite Hnear.
Qed.

(** A full choice stays valid when items arrive that are no better. This is why pruning works. *)
Lemma nearest_ignores_worse {A} (key : A -> nat) K items near worse :
  IsNearest key K items near -> K <= length near -> all_in_leb key near worse ->
  IsNearest key K (worse ++ items) near.
Proof.
  intros (Hlen & far & Hsplit & Hle) Hfull Hworse. split; [rewrite app_length; lia |].
  exists (worse ++ far). split; [rewrite Hsplit; rearrange |].
  intros a b Ha [Hb | Hb]%in_app_or; auto.
Qed.

Lemma nearest_of_few {A} (key : A -> nat) K items near :
  length items <= K -> IsNearest key K items near <-> Permutation items near.
Proof.
  intros Hfew. split.
  - intros (Hlen & [| b far] & Hsplit & _); [now rewrite app_nil_r in Hsplit |].
    apply Permutation_length in Hsplit. rewrite app_length in Hsplit. simpl in Hsplit. lia.
  - intros H. split; [rewrite <- H; lia |]. exists []. now rewrite app_nil_r.
Qed.
