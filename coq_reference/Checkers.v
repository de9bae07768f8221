(** * Checkers for anyone's answer

    Real data has equal points with different labels, which a label table cannot hold.
    From here on each row carries its own label. *)

From KNN Require Export Nearest Plurality.

Definition row := (datapt * label)%type.

Lemma row_eq_dec : forall a b : row, {a = b} + {a <> b}.
Proof. decide equality; [apply Nat.eq_dec | apply list_eq_dec, Nat.eq_dec]. Defined.

(** What is left of [rows] without one copy of [x], if it has one. *)
Fixpoint remove_row (x : row) (rows : list row) : option (list row) :=
  match rows with
  | [] => None
  | y :: rest => if row_eq_dec x y then Some rest else option_map (cons y) (remove_row x rest)
  end.

Fixpoint remove_rows (near rows : list row) : option (list row) :=
  match near with
  | [] => Some rows
  | x :: rest =>
      match remove_row x rows with Some others => remove_rows rest others | None => None end
  end.

Definition is_nearest_set (D : dist_metric) (K : nat) (rows : list row) (query : datapt)
    (near : list row) : bool :=
  match remove_rows near rows with
  | Some far =>
      (length near =? Nat.min K (length rows)) &&
      forallb (fun a => forallb (fun b => D query (fst a) <=? D query (fst b)) far) near
  | None => false
  end.

Definition is_plurality (m : label) (l : list label) : bool :=
  (0 <? count l m) && forallb (fun x => (x =? m) || (count l x <? count l m)) l.

Definition is_vote (outcome : option label) (l : list label) : bool :=
  match outcome with
  | Some m => is_plurality m l
  | None => forallb (fun m => negb (is_plurality m l)) l
  end.

(** [near] is a valid choice of the [K] rows nearest to the query. *)
Definition IsNearestSet (D : dist_metric) (K : nat) (rows : list row) (query : datapt)
    (near : list row) : Prop :=
  IsNearest (fun r : row => D query (fst r)) K rows near.

Lemma remove_row_spec x rows :
  match remove_row x rows with
  | Some others => Permutation rows (x :: others)
  | None => ~ In x rows
  end.
Proof.
  induction rows as [| y rows IH]; simpl; [easy |]. destruct (row_eq_dec x y) as [-> |]; [easy |].
  destruct (remove_row x rows); simpl; [rewrite IH; apply perm_swap | intuition congruence].
Qed.

Lemma remove_rows_spec : forall near rows,
  match remove_rows near rows with
  | Some far => Permutation rows (near ++ far)
  | None => forall far, ~ Permutation rows (near ++ far)
  end.
Proof.
  induction near as [| x near IH]; intros rows; simpl; [easy |].
  pose proof (remove_row_spec x rows) as Hx. destruct (remove_row x rows) as [others |].
  - specialize (IH others). destruct (remove_rows near others); [now rewrite Hx, IH |].
    intros far. rewrite Hx. now intros H%Permutation_cons_inv%IH.
  - intros far H. apply Hx. rewrite H. now left.
Qed.

(** The checker accepts every valid nearest set and nothing else. *)
Theorem is_nearest_set_spec : forall D K rows query near,
  is_nearest_set D K rows query near = true <-> IsNearestSet D K rows query near.
Proof.
  (* Idea: the rows left out are fixed up to their order, so the checker can compute them and need
     not search for the list that the definition asks for. *)
  intros. unfold is_nearest_set. pose proof (remove_rows_spec near rows) as Hfar.
  destruct (remove_rows near rows) as [far |];
    [| split; [easy | now intros (_ & far & H%Hfar & _)]].
  rewrite andb_true_iff, Nat.eqb_eq, forallb_forall.
  setoid_rewrite forallb_forall. setoid_rewrite Nat.leb_le. split.
  - intros [Hlen Hle]. split; [easy |]. exists far. split; [easy |]. intros a b ? ?. auto.
  - intros (Hlen & far' & Hsplit & Hle). split; [easy |]. intros a Ha b Hb.
    rewrite Hfar in Hsplit. apply Permutation_app_inv_l in Hsplit.
    apply Hle; [easy | now rewrite <- Hsplit].
Qed.

Lemma is_plurality_spec m l : is_plurality m l = true <-> IsPlurality m l.
Proof.
  unfold is_plurality, IsPlurality. rewrite andb_true_iff, Nat.ltb_lt, count_pos.
  apply all_rivals_behind. intros x. rewrite count_pos. lia.
Qed.

(** The checker accepts a list's outcome, a label or a tie, and nothing else. *)
Theorem is_vote_spec : forall outcome l, is_vote outcome l = true <-> IsVote outcome l.
Proof.
  intros [m |] l; [apply is_plurality_spec |]. simpl. rewrite forallb_forall.
  setoid_rewrite negb_true_iff. setoid_rewrite <- not_true_iff_false.
  setoid_rewrite is_plurality_spec. split; [| auto]. intros H m Hm. now apply (H m); [apply Hm |].
Qed.

Example either_tied_row_will_do :
  map (is_nearest_set manhattan_dist 1 [([0], 7); ([2], 8); ([5], 8)] [1])
      [[([0], 7)]; [([2], 8)]; [([5], 8)]; [([0], 8)]] = [true; true; false; false].
Proof. reflexivity. Qed.
